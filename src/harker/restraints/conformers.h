#pragma once

#include "harker/model/model.h"
#include "harker/restraints/monomer.h"

namespace harker {

/// The atoms of a monomer at these positions.
std::vector<Atom> monomer_atoms(const Monomer& monomer, std::span<const Vec3> positions);

/// Conformers that satisfy a monomer's restraints: first that of the dictionary's coordinates, if
/// it has any, and then others from random starts, whose rings may be puckered otherwise. Empty if
/// the restraints cannot be satisfied.
std::vector<std::vector<Vec3>> ideal_conformers(const Monomer& monomer);

}  // namespace harker
