// Corrections with too many parameters for the scale model's matrix: a scale for each frame, for
// each module, and a smooth one over the detector.
#pragma once

#include "harker/scale/scale_fit.h"

namespace harker {

/// Each is a logarithm, and is empty if the data do not call for it.
struct ResidualScales {
  /// By sweep and frame.
  std::vector<std::vector<double>> frames;
  std::vector<double> modules;
  /// At the nodes of a square grid over the frame, by rows.
  std::vector<double> surface;
};

/// Fits the corrections to the sets, whose scales must be up to date, and gives every observation
/// its log_residual. A correction is made only if two halves of the sets agree on it, and their
/// covariance sets how far it is shrunk towards zero. The detector's are for the sweeps whose
/// detector is like the first one's.
ResidualScales fit_residual_scales(const std::vector<Sweep>& sweeps, ScaleFit::Sets sets,
                                   const ErrorModel& errors, std::span<Observation> all);

}  // namespace harker
