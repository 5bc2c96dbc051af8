// Merging, from a view of the unique reflections that sweeps and stills share.
#pragma once

#include <functional>

#include "harker/scale/merged_data.h"
#include "harker/scale/scale.h"

namespace harker {

/// What merging needs of one set of equivalent observations.
struct SetSummary {
  Mean mean;
  /// The means of two random half data sets, which are the same in every run.
  std::array<Mean, 2> halves;
  /// The numerator and denominator of R_merge: sum |I - <I>|, and sum I.
  double spread = 0, intensity = 0;
  /// For stills, the mean's sigma without the partialities' errors; otherwise 0.
  double counting_sigma = 0;
};

struct UniqueSummary {
  /// I(+) and I(-) together.
  SetSummary both;
  /// The I(+) and the I(-); a centric reflection has only the first.
  std::array<SetSummary, 2> mates;
  size_t outliers = 0;
};

struct Uniques {
  SpaceGroup group;
  Cell cell;
  /// The sorted indices in the asymmetric unit, systematic absences included, and their 1/d^2.
  std::vector<Miller> indices;
  std::vector<float> s2;
  /// Summarises the reflection at an index. Many threads may call it at once.
  std::function<UniqueSummary(size_t)> summary;
};

/// The result refers to `scaled`, which must outlive it.
Uniques uniques_of(const ScaleResult& scaled);
/// Likewise, with only the observations of the sweeps that are flagged.
Uniques uniques_of(const ScaleResult& scaled, const std::vector<bool>& is_wanted);

/// The merged reflections to d_min, sorted and without systematic absences, with French-Wilson
/// amplitudes and free flags.
std::vector<MergedReflection> merge(const Uniques& uniques, double d_min);

}  // namespace harker
