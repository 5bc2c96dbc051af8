#pragma once

#include "harker/scale/scale.h"

namespace harker {

struct OutlierSweep {
  size_t sweep = 0;
  /// Correlations of normalised intensities, corrected for counting noise: of this sweep with the
  /// others, and of the others among themselves. With only two sweeps, others_cc is kNotMeasured.
  double cc = 0, others_cc = 0;
};

/// The sweep that correlates worst with the rest, if it is clearly not isomorphous with them.
std::optional<OutlierSweep> find_outlier_sweep(const ScaleResult& scaled);

}  // namespace harker
