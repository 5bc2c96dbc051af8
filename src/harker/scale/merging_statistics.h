#pragma once

#include <string>
#include <vector>

#include "harker/scale/uniques.h"

namespace harker {

/// Figures that could not be measured are kNotMeasured.
struct ShellStatistics {
  double d_max = 0, d_min = 0;
  size_t observations = 0, unique = 0;
  double completeness = 0, multiplicity = 0, i_over_sigma = 0;
  double r_merge = 0, r_meas = 0, r_pim = 0, cc_half = 0;
  /// Of the acentric reflections: the share with both mates, and how well their differences repeat.
  double anomalous_completeness = 0, cc_anom = 0;
  /// Between the halves' means (White et al. 2012, J. Appl. Cryst. 45, 335).
  double r_split = 0;

  /// The correlation with the truth that CC1/2 implies (Karplus and Diederichs 2012).
  double cc_star() const { return std::sqrt(2 * cc_half / (1 + cc_half)); }
};

struct MergingStatistics {
  ShellStatistics overall;
  /// Of equal volume, from low resolution to high.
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

/// Where CC1/2 falls to 0.3 (Karplus and Diederichs 2012, Science 336, 1030).
ResolutionLimit resolution_limit(const Uniques& uniques, size_t least_in_shell = 100);

}  // namespace harker
