#pragma once

#include "harker/scale/scale.h"

namespace harker {

struct OddSweep {
  size_t sweep = 0;
  /// Correlations of normalised intensities, with the noise of counting allowed for: the sweep's
  /// with the others', and theirs among themselves. Of two sweeps the second is not measured.
  double cc = 0, others_cc = 0;
};

/// The sweep that agrees least with the rest, if it clearly is of another structure.
std::optional<OddSweep> find_odd_sweep(const ScaleResult& scaled);

}  // namespace harker
