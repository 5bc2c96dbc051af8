#pragma once

#include "harker/core/error.h"
#include "harker/model/grid.h"
#include "harker/model/observed.h"

namespace harker {

/// A Patterson map: the sum of weight cos(2 pi s.u) over the reflections and their symmetry mates.
/// The last reflection must have the highest resolution.
Grid3 patterson_of(const UnitCell& crystal, std::span<const Vec3> vectors,
                   std::span<const double> weights);

/// Translational NCS (tNCS): two copies in nearly one orientation, which show as a high off-origin
/// peak of the Patterson function.
struct TranslationalNcs {
  Vec3 shift;  // Cartesian, in angstroms
  /// The peak's height, as a fraction of the origin peak's.
  double height = 0;

  Warning warning() const;
};

/// Looks for tNCS. `expected` has each row's expected intensity.
std::optional<TranslationalNcs> find_tncs(const Observed& observed,
                                          std::span<const double> expected);

}  // namespace harker
