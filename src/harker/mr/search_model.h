// Prepares a user's model for molecular replacement.
#pragma once

#include "harker/model/model.h"

namespace harker {

/// If the B-factor column holds a prediction's pLDDT, converts it to B factors and returns a note
/// that says so. With `trims`, residues of low pLDDT are removed.
std::optional<std::string> convert_plddt(Model& model, bool trims);

/// Removes waters, hydrogens and atoms of zero occupancy, and ligands if the identity is under 90%.
Model trimmed_for_search(const Model& model, double identity);

/// Homologues differ most at the surface and in the side chains, so those get higher B factors.
std::vector<Atom> weighted_atoms(const Model& model, double identity);

/// The model that is written once it is placed. A homologue keeps the B factors of the search,
/// which spare the first maps its least likely atoms.
Model as_placed(Model model, double identity);

struct DistinctChain {
  /// The longest chain with this sequence, with the ligands that lie nearest to it.
  Model model;
  int count = 0;
};

/// The model's chains, grouped by sequence.
std::vector<DistinctChain> distinct_chains(const Model& model);

/// The volume in cubic angstroms, with the hydrogens that the atoms would carry.
double molecular_volume(const Model& model);

/// The r.m.s.d., in angstroms, to expect between a model and the crystal's molecule: 0.0569 (173 +
/// residues)^(1/3) exp(1.52 (1 - identity)). Oeffner et al. 2013, Acta Cryst. D69, 2209.
double expected_rmsd(const Model& model, double identity);

}  // namespace harker
