#pragma once

#include "harker/core/progress.h"
#include "harker/model/model_fit.h"

namespace harker {

struct RefinedAtoms {
  Model model;
  /// The r.m.s. changes of positions and of bond lengths from the starting model, in angstroms.
  double shift = 0, bond_change = 0;
};

/// Refines positions and B factors by maximum likelihood (Murshudov, Vagin and Dodson 1997, Acta
/// Cryst. D53, 240) under ShapeRestraints. Hydrogens ride; anisotropy and occupancies are fixed.
/// The fit's scales must be up to date for the model, and are left so for the result.
RefinedAtoms refine_atoms(Model model, ModelFit& fit, const Progress& progress = {});

}  // namespace harker
