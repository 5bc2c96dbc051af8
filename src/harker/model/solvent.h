#pragma once

#include "harker/model/grid.h"
#include "harker/model/model.h"

namespace harker {

struct SolventFactors {
  /// F_mask, for a density of 1 in the solvent; zero where the mask's grid is too coarse.
  std::vector<Complex> factors;
  /// The fraction of the crystal's volume that the mask calls solvent.
  double fraction = 0;
};

/// The flat bulk-solvent mask (Jiang and Brunger 1994, J. Mol. Biol. 243, 100): all that a probe
/// can reach between the atoms of the crystal.
SolventFactors solvent_factors(std::span<const Atom> atoms, const UnitCell& crystal,
                               std::span<const Vec3> reflections);

}  // namespace harker
