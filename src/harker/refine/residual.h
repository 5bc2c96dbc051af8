#pragma once

#include <array>
#include <optional>

#include "harker/experiment/reflections.h"

namespace harker {

/// Where the model puts an indexed spot.
struct SpotPrediction {
  Millimetres position;
  double angle = 0;
  /// The lattice point in the laboratory, at that angle.
  Vec3 r;
  /// Observed less predicted: in pixels along fast and slow, and in frames.
  std::array<double, 3> residual{};
};

/// Empty if the reflection cannot diffract, or not towards the spot's panel.
std::optional<SpotPrediction> predict_spot(const Experiment& experiment, const Spot& spot);

}  // namespace harker
