// What merged data say of their crystal.
#pragma once

#include "harker/model/patterson.h"
#include "harker/model/twinning.h"
#include "harker/scale/merging_statistics.h"

namespace harker {

struct AxisLimit {
  /// Such as "c*" or "0.94 a* - 0.34 c*", with the reciprocal axes taken to be of unit length.
  std::string direction;
  /// Less the mean of the three.
  double b = 0;
  /// Within 20 degrees of the axis; its d_min is not measured if too few reflections lie there.
  ResolutionLimit limit;
};

struct WilsonPoint {
  double s2 = 0, intensity = 0;
};

struct Diagnosis {
  TwinTest twinning;
  std::optional<Pseudotranslation> pseudotranslation;
  /// The principal axes of the fall in intensity, the best first.
  std::vector<AxisLimit> axes;
  /// The other ways to index this crystal that its cell cannot tell apart.
  std::vector<std::string> other_indexings;
  std::vector<WilsonPoint> wilson;
  /// From the plot's slope beyond 4 A, with the form factor of an average protein atom.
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

/// Each point is the mean intensity, over epsilon, of a thin shell.
std::vector<WilsonPoint> wilson_plot(const Observed& observed);

}  // namespace harker
