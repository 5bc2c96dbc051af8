#pragma once

#include "harker/model/model.h"

namespace harker {

/// A compact chain of helices and strands with about this many atoms, centred on the origin. It has
/// a protein's bond lengths and angles but no real fold. A ligand, LIG, lies on its surface. The B
/// factors scatter about `b_iso`, and rise towards the surface.
Model invented_protein(int atoms, double b_iso, uint64_t seed);

/// The restraint dictionary of that ligand, in the monomer library's format.
std::string invented_ligand_dictionary();

/// The molecule as another crystal might have it: deformed smoothly, by this r.m.s.d. in angstroms.
Model bent(Model model, double rmsd, uint64_t seed);

}  // namespace harker
