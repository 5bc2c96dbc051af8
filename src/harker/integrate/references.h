// The strong reflections from which profiles are learnt, cut from a few wedges of the sweep.
#pragma once

#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/predict/predict.h"

namespace harker {

/// A square of one frame around a partial.
struct Cutout {
  int frame = 0;
  Pixels position;
  Rectangle area;
  /// By rows; not a number where a pixel is unusable or nearer to another reflection.
  std::vector<float> quanta;

  float at(int x, int y) const {
    return area.contains(x, y) ? quanta[(y - area.y0) * area.width() + x - area.x0] : NAN;
  }
};

struct Reference {
  Prediction predicted;
  std::vector<Cutout> cutouts;

  /// The rest is set once there is a model of the peak.
  double background = 0;
  double intensity = 0;
  /// The signal-to-noise ratio squared, levelling off for the strongest; 0 if it is of no use.
  double weight = 0;
  /// Each cutout's share of the intensity.
  std::vector<double> shares;
};

/// Rough sizes from the spots' boxes: in pixels, and in radians of rocking.
struct RoughWidths {
  double pixels = 1, rocking = 0;
};
RoughWidths rough_widths(const Experiment& experiment, const std::vector<Spot>& spots);

/// Cuts out indexed spots, with room for several times those widths.
std::vector<Reference> cut_references(const Sweep& sweep, const SweepFrames& frames,
                                      const PixelMask& mask, const RoughWidths& widths,
                                      const Progress& progress);

}  // namespace harker
