#pragma once

#include "harker/model/grid.h"
#include "harker/model/model.h"

namespace harker {

struct SolventFactors {
  /// Of a density of 1 in the solvent; zero where the mask's grid is too coarse.
  std::vector<Complex> factors;
  /// The solvent's share of the crystal.
  double fraction = 0;
};

/// Flat bulk solvent (Jiang and Brunger 1994, J. Mol. Biol. 243, 100): all that a probe can reach
/// between the atoms of the crystal. The reflections come by ascending length.
SolventFactors solvent_factors(std::span<const Atom> atoms, const UnitCell& crystal,
                               std::span<const Vec3> reflections);

}  // namespace harker
