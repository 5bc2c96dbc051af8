#pragma once

#include <string>
#include <vector>

#include "harker/scale/merge.h"

namespace harker {

/// The merging statistics of a resolution shell. Those that could not be measured are kNotMeasured.
struct ShellStatistics {
  double d_max = 0, d_min = 0;
  size_t observations = 0, unique = 0;
  double completeness = 0, multiplicity = 0, i_over_sigma = 0;
  double r_merge = 0, r_meas = 0, r_pim = 0, cc_half = 0;
  /// The fraction of acentric reflections with both Bijvoet mates, and the correlation of the
  /// anomalous differences between half data sets.
  double anomalous_completeness = 0, cc_anom = 0;
  /// R_split = sum |I1 - I2| / (sqrt(2) sum (I1 + I2) / 2), between half data sets (White et al.
  /// 2012, J. Appl. Cryst. 45, 335).
  double r_split = 0;

  /// The correlation with the true intensities that CC1/2 implies (Karplus and Diederichs 2012).
  double cc_star() const { return std::sqrt(2 * cc_half / (1 + cc_half)); }
};

struct MergingStatistics {
  ShellStatistics overall;
  /// Shells of equal reciprocal volume, from low resolution to high.
  std::vector<ShellStatistics> shells;
  size_t outliers = 0;
};

/// With `anomalous`, Friedel mates count as different reflections.
MergingStatistics merging_statistics(const Uniques& uniques, double d_min, bool anomalous);

struct ResolutionLimit {
  double d_min = 0;
  /// "cc_half"; "i_over_sigma" if there were too few repeats; "edge" if the signal never ends.
  std::string criterion;
};

/// The resolution at which CC1/2 falls to 0.3 (Karplus and Diederichs 2012, Science 336, 1030), or
/// with too few repeats at which <I/sigma> falls to 1. Shells have about `min_per_shell`
/// reflections or more.
ResolutionLimit resolution_limit(const Uniques& uniques, size_t min_per_shell = 100);

}  // namespace harker
