// Rebuilds what refinement cannot reach by small steps: rotamers and the planes of peptides.
#pragma once

#include "harker/rebuild/working_maps.h"

namespace harker {

/// Gives each side chain the rotamer that the maps clearly prefer to its own, if there is one.
/// Residues with alternative conformations or links stay. Returns the labels of those changed.
std::vector<std::string> improve_rotamers(Model& model, const Topology& topology,
                                          const UnitCell& crystal, const WorkingMaps& maps);

/// Turns over the peptides whose oxygen the difference map puts on the other side. Returns the
/// labels of the residues that have those oxygens.
std::vector<std::string> flip_peptides(Model& model, const Topology& topology,
                                       const WorkingMaps& maps);

/// Turns a side chain to the rotamer with the highest sum of score(atom's index, position).
/// Returns false if the residue has no rotamers.
bool set_best_rotamer(Model& model, uint32_t residue, const Topology& topology,
                      const std::function<double(uint32_t, const Vec3&)>& score);

}  // namespace harker
