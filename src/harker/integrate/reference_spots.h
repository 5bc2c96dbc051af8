// The strong reflections from which profiles are learnt, read from a few wedges of the sweep.
#pragma once

#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/predict/predict.h"

namespace harker {

/// One frame of a reference spot's shoebox: a square around the partial's position.
struct ReferenceSlice {
  int frame = 0;
  Pixels position;
  Rectangle area;
  /// The pixels by rows; NaN where one is unusable or nearer to another reflection.
  std::vector<float> counts;
  /// The pixels as they were read, once unsplit_references() has changed the counts.
  std::vector<float> whole_counts;
  /// False if a pixel near the peak's centre is lost. The slice then counts as a missing frame.
  bool is_whole = true;

  float at(int x, int y) const {
    return area.contains(x, y) ? counts[(y - area.y0) * area.width() + x - area.x0] : NAN;
  }
};

struct ReferenceSpot {
  Prediction predicted;
  std::vector<ReferenceSlice> slices;

  /// The fields below are set once there is a model of the peak. Both of these are in counts.
  double background = 0;
  double intensity = 0;
  /// (I / sigma)^2, levelling off for the strongest spots; 0 for a spot that is of no use.
  double weight = 0;
  /// Each slice's observed fraction of the intensity.
  std::vector<double> fractions;
};

/// Rough standard deviations from the spots' boxes: on the detector in pixels, and of the rocking
/// curve in radians.
struct RoughWidths {
  double pixels = 1, rocking = 0;
};
RoughWidths rough_widths(const Experiment& experiment, const std::vector<Spot>& spots);

/// Reads the shoeboxes of indexed spots, with room for several times the widths.
std::vector<ReferenceSpot> read_reference_spots(const Sweep& sweep, const SweepFrames& frames,
                                                const PixelMask& mask, const RoughWidths& widths,
                                                const Progress& progress);

}  // namespace harker
