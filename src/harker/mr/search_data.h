#pragma once

#include "harker/model/patterson.h"
#include "harker/model/rice.h"
#include "harker/mr/component.h"

namespace harker {

/// A working reflection, normalised, with its error folded in so that the Rice likelihood of an
/// amplitude holds for its intensity (Read and McCoy 2016, Acta Cryst. D72, 375).
struct SearchRow {
  Vec3 s;
  double s2 = 0;
  double e = 0;
  /// The factor by which its error and the solvent lower sigma-A.
  double damping = 1;
  /// Normalises a sum over the group's operations.
  double scale = 1;
  bool is_centric = false;

  /// `explained` is the sum of the squares of the parts' damped sigma-A.
  Rice rice(double calculated, double explained) const {
    return {e, calculated, std::max(1 - explained, kLeastVariance), is_centric};
  }
  static constexpr double kLeastVariance = 0.1;
};

struct SearchData {
  /// Corrected for anisotropy and any pseudotranslation; without what any of the groups forbids.
  SearchData(const Observed& observed, std::span<const SpaceGroup> groups);

  /// The resolution at which a right placement is expected to reach this log-likelihood gain
  /// (McCoy et al. 2017, PNAS 114, 3637), or beyond which it would gain no more.
  double resolution_for(const ModelQuality& quality, double gain) const;

  UnitCell crystal;
  /// By ascending resolution.
  std::vector<SearchRow> rows;
  std::optional<Pseudotranslation> pseudotranslation;
};

}  // namespace harker
