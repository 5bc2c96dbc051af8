// Experiments, spots and intensities with planted values.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harker/core/random.h"
#include "harker/experiment/frame.h"
#include "harker/experiment/reflections.h"

namespace harker::test {

SpaceGroup group(const std::string& name);
/// A cell of about this volume that has the group's symmetry and no more.
Cell cell_for(const SpaceGroup& group, double volume);

struct Geometry {
  Cell cell{41, 53, 67, 90, 102, 90};
  std::string group = "P1";
  /// The resolution at the edge of a detector of 1000 x 1000 pixels.
  double d_min = 2.5;
  double wavelength = 1;
  int frames = 120;
  double width = 0.5;
  uint64_t seed = 1;
};
Experiment make_experiment(const Geometry& geometry = {});

/// Indexed spots at this fraction of the predictions, with Gaussian noise in pixels and frames.
std::vector<Spot> make_spots(const Experiment& experiment, double noise, double fraction = 1);

/// A Wilson-distributed intensity with a mean of epsilon: the same for all equivalents, and zero if
/// absent.
double wilson_intensity(const SpaceGroup& group, const Miller& hkl);

/// Reflections at the predictions, whose counts are drawn around mean(prediction) over a background
/// of this variance. Their corrections are all 1.
Sweep make_integrated(const Experiment& experiment,
                      const std::function<double(const Prediction&)>& mean,
                      double background_variance = 25, uint64_t seed = 1);

/// Reindexes a sweep to a primitive cell that is not even reduced, and sets its space group to P 1.
void disguise(Sweep& sweep, uint64_t seed);

/// Calls the test once for each instruction set that both the build and the processor have.
void for_each_instruction_set(const std::function<void()>& test);

/// Frames from a function of the frame number and the pixel's position.
class PaintedFrames : public FrameSource {
 public:
  using Painter = std::function<uint32_t(int number, int x, int y, Random& random)>;

  PaintedFrames(int width, int height, Painter painter, bool is_wide = false)
      : width_(width), height_(height), painter_(std::move(painter)), is_wide_(is_wide) {}
  PixelMask mask() const override { return {width_, height_}; }
  void read(int number, Frame& frame) const override;

 private:
  int width_, height_;
  Painter painter_;
  bool is_wide_;
};

std::vector<uint32_t> pixels_of(const FrameSource& source, int number);

}  // namespace harker::test
