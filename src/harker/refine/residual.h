#pragma once

#include <array>
#include <optional>

#include "harker/experiment/reflections.h"

namespace harker {

/// The predicted centroid of an indexed spot.
struct SpotPrediction {
  Millimetres position;
  double angle = 0;
  /// The reciprocal-lattice point in the laboratory frame at that rotation angle, in 1/A.
  Vec3 r;
  /// Observed minus predicted: in pixels along the fast and slow axes, and in frames.
  std::array<double, 3> residual{};
};

/// Empty if the reflection cannot diffract, or not towards the spot's panel.
std::optional<SpotPrediction> predict_spot(const Experiment& experiment, const Spot& spot);

}  // namespace harker
