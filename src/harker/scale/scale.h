#pragma once

#include <vector>

#include "harker/scale/error_model.h"

namespace harker {

struct ScaleOptions {
  ResolutionRange range;
  /// Whether Friedel mates are scaled and tested for outliers apart.
  bool anomalous = false;
};

/// A sweep's scale and relative B factor at the middle of each frame.
struct FrameScales {
  std::vector<double> scale, b;
  /// The part of the scale that changes from frame to frame, as the background and the reflections
  /// show it together.
  std::vector<double> fluctuation;
};

struct ScaleResult {
  SpaceGroup group;
  Cell cell;
  /// The observations, with their scales, their variances and their outlier flags set.
  Equivalents equivalents;
  ErrorModel errors;
  /// Whether the error model could be fitted, which takes repeated measurements.
  bool errors_are_fitted = false;
  bool converged = false;
  std::vector<FrameScales> frames;
  /// The sweeps' composite reflections, on the scale of their first lattice. They are not merged.
  std::vector<Observation> composites;
  /// As in ResidualScales.
  std::vector<double> module_scales, detector_surface;
};

/// Puts sweeps that share one indexing and one space group on one scale. NoResult if they have no
/// intensities.
ScaleResult scale(const std::vector<Sweep>& sweeps, const ScaleOptions& options = {});

/// The sweeps' mean cell, with the symmetry of the first one's group.
Cell mean_cell(const std::vector<Sweep>& sweeps);

}  // namespace harker
