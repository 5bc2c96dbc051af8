#pragma once

#include "harker/model/observed.h"

namespace harker {

struct RFactors {
  double d_max = 0, d_min = 0;
  size_t working = 0, free = 0;
  double r_work = kNotMeasured, r_free = kNotMeasured;
};

/// How well a model explains the data.
struct Agreement {
  /// Sets the R factors, from the model's intensity for each row.
  static Agreement of(std::span<const Amplitude> rows, std::span<const double> intensities);

  RFactors overall;
  std::vector<RFactors> shells;
  /// The log-likelihood gain of the working set.
  double llg = 0;
  /// The correlations of the observed and calculated normalised amplitudes.
  double cc_work = kNotMeasured, cc_free = kNotMeasured;
  double k_solvent = kNotMeasured, b_solvent = kNotMeasured, solvent_fraction = kNotMeasured;
};

}  // namespace harker
