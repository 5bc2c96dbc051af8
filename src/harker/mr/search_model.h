// From a user's model to what is searched with.
#pragma once

#include "harker/model/model.h"

namespace harker {

/// If the B factors are a prediction's confidences (pLDDT), turns them into B factors, drops the
/// residues that are unsure if `trims`, and says what it did.
std::optional<std::string> convert_confidences(Model& model, bool trims);

/// Without waters, hydrogens and atoms of no occupancy. Ligands stay only with the same protein.
Model stripped(const Model& model, double identity);

struct ChainKind {
  /// The longest of its kind, with the ligands that lie nearest to it.
  Model model;
  int count = 0;
};

/// The model's chains, gathered by sequence.
std::vector<ChainKind> chain_kinds(const Model& model);

/// In cubic angstroms, with the hydrogens that its atoms would carry.
double molecular_volume(const Model& model);

/// The r.m.s. error to expect of a model's atoms (Oeffner et al. 2013, Acta Cryst. D69, 2209).
double expected_error(const Model& model, double identity);

}  // namespace harker
