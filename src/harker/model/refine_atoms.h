#pragma once

#include "harker/core/progress.h"
#include "harker/model/model_fit.h"

namespace harker {

struct RefinedAtoms {
  Model model;
  /// R.m.s., in angstroms and from the starting model.
  double shift = 0, bond_change = 0;
};

/// Refines positions and B factors by likelihood (Murshudov, Vagin and Dodson 1997, Acta Cryst.
/// D53, 240) under ShapeRestraints. Hydrogens ride, and anisotropy and occupancies stay. The fit
/// comes settled on the model, and is left settled on the result.
RefinedAtoms refine_atoms(Model model, ModelFit& fit, const Progress& progress = {});

}  // namespace harker
