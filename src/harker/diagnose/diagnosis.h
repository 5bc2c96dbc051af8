// Tests of merged data for twinning, translational NCS (tNCS), anisotropy, low completeness and
// alternative indexings, and their Wilson plot.
#pragma once

#include "harker/model/patterson.h"
#include "harker/model/twinning.h"
#include "harker/scale/merging_statistics.h"

namespace harker {

/// A macromolecule has more cubic angstroms than this in its asymmetric unit. A small molecule's
/// heavy atoms give Patterson peaks, and its intensities need not follow Wilson's distribution.
inline constexpr double kMacromolecule = 5000;

struct AxisLimit {
  /// The axis, such as "c*" or "0.94 a* - 0.34 c*", with a*, b* and c* taken to be of unit length.
  std::string direction;
  /// The B factor along the axis less the mean of the three, in A^2.
  double b = 0;
  /// The limit within 20 degrees of the axis; with too few reflections, kNotMeasured.
  ResolutionLimit limit;
};

/// The means of 1/d^2 and of I / epsilon in a thin shell.
struct WilsonPoint {
  double s2 = 0, intensity = 0;
};

struct Diagnosis {
  TwinTest twinning;
  std::optional<TranslationalNcs> pseudotranslation;
  /// The principal axes of the anisotropy, with the lowest B first.
  std::vector<AxisLimit> axes;
  /// The reindexing operators that leave the cell as it is and change the intensities.
  std::vector<std::string> other_indexings;
  std::vector<WilsonPoint> wilson;
  /// The B from the Wilson plot's slope beyond 4 A, for an average protein atom.
  double wilson_b = kNotMeasured;
  std::vector<Warning> warnings;
};

struct DiagnosisOptions {
  Probe probe = Probe::x_ray;
  /// Whether a reference has settled the indexing.
  bool has_reference = false;
};

Diagnosis diagnose(const MergedData& merged, const Uniques& uniques,
                   const MergingStatistics& statistics, const DiagnosisOptions& options = {});

std::vector<WilsonPoint> wilson_plot(const Observed& observed);

}  // namespace harker
