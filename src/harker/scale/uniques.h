// Unique reflections as merging and its statistics see them, whatever kind of data they came from.
#pragma once

#include <functional>

#include "harker/scale/scale.h"

namespace harker {

/// Of observations that should agree.
struct SetSummary {
  Mean mean;
  /// Dealt the same way in every run.
  std::array<Mean, 2> halves;
  /// The sums that R factors compare: of the observations' distances from the mean, and of them.
  double spread = 0, intensity = 0;
};

struct UniqueSummary {
  SetSummary both;
  /// The I(+) and the I(-); a centric reflection has only the first.
  std::array<SetSummary, 2> mates;
  size_t outliers = 0;
};

struct Uniques {
  SpaceGroup group;
  Cell cell;
  /// In the asymmetric unit and in order, with systematic absences; and their 1/d^2.
  std::vector<Miller> indices;
  std::vector<float> s2;
  /// Many threads may call it at once.
  std::function<UniqueSummary(size_t)> summary;
};

/// The result refers to its argument.
Uniques uniques_of(const ScaleResult& scaled);

}  // namespace harker
