#pragma once

#include "harker/core/error.h"
#include "harker/model/grid.h"
#include "harker/model/observed.h"

namespace harker {

/// The sum, over the vectors and their symmetry mates, of weight cos(2 pi s.u). The last is the
/// longest.
Grid3 patterson_of(const UnitCell& crystal, std::span<const Vec3> vectors,
                   std::span<const double> weights);

/// Two copies that differ by a shift alone, which shows as a high peak of the Patterson function.
struct Pseudotranslation {
  Vec3 shift;
  /// Over the origin's.
  double height = 0;

  Warning warning() const;
};

/// Takes each row's expected intensity.
std::optional<Pseudotranslation> find_pseudotranslation(const Observed& observed,
                                                        std::span<const double> expected);

}  // namespace harker
