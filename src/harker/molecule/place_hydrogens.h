#pragma once

#include "harker/experiment/beam.h"
#include "harker/molecule/molecule.h"

namespace harker {

/// Gives each carbon the hydrogens that its bonds imply, and each nitrogen and oxygen those that
/// the map shows. The map is the difference map of the molecule without any, and `height` is that
/// of a hydrogen in it.
void place_hydrogens(Molecule& molecule, const Grid3& map, double height, Probe probe);

}  // namespace harker
