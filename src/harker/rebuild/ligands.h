// Finds, fits and judges a ligand.
#pragma once

#include "harker/model_refine/refiner.h"

namespace harker {

/// One place where a ligand was tried.
struct LigandPose {
  /// Waters and other molecules have reached correlations of 0.77 with a ligand's shape.
  static constexpr double kClearCc = 0.8;

  std::string name;
  bool is_accepted = false;
  /// Why it was rejected, or the label of the residue that it became.
  std::string reason, residue;
  /// The correlation of its density with the omit map, whose phases have never seen it: the lower
  /// of those with and without the bulk solvent.
  double real_space_cc = kNotMeasured;
  /// The mean height of the omit map at its atoms, in units of the map's r.m.s.
  double omit_sigmas = kNotMeasured;
  double occupancy = kNotMeasured, b_iso = kNotMeasured;
  std::vector<Atom> atoms;
  /// The labels of the residues whose side chains made way for it.
  std::vector<std::string> moved;
  /// The coefficients of the omit map, for each observed reflection.
  std::shared_ptr<const std::vector<Complex>> omit_map;

  bool is_doubtful() const { return is_accepted && real_space_cc < kClearCc; }
};

/// Why a dictionary cannot serve as a ligand to search for; empty if it can.
std::optional<std::string> why_unfit_for_search(const Monomer& monomer);

/// Searches the unexplained density for each ligand, and adds the poses that are accepted to the
/// model. Returns them, and then the best of the rejected ones.
std::vector<LigandPose> fit_ligands(Refiner& refiner, std::span<const std::string> names);

}  // namespace harker
