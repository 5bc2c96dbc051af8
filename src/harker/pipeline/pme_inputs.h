// From a file's frame to what the Ewald sum needs. Faults are FrameErrors.
#pragma once

#include "harker/pipeline/atom_stream.h"

namespace harker {

/// Leaves every atom with a charge, weighted by its occupancy.
void settle_charges(const std::map<std::string, double>& given, AtomFrame& frame,
                    AtomStream& stream);

/// Gives a molecule that has no cell a box with room around it.
void settle_cell(AtomFrame& frame, AtomStream& stream);

/// The exclusions: the pairs that are listed, and the other pairs of atoms that share a molecule.
std::vector<ScaledPair> pairs_of(const AtomFrame& frame, const std::vector<ScaledPair>& listed);

/// Opens the cell along c, at the vacuum of a slab that may straddle the cell's faces.
void cut_slab(AtomFrame& frame, AtomStream& stream);

}  // namespace harker
