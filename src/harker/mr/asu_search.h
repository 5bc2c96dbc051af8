// Molecular replacement of a whole asymmetric unit, one copy after another.
#pragma once

#include "harker/core/progress.h"
#include "harker/mr/copy_search.h"

namespace harker {

struct SearchModel {
  std::string name;
  Model model;
  /// The sequence identity with the crystal's molecule, from 0 to 1.
  double identity = 1;
  /// If the number of copies is not given, the solvent content suggests it and the data decide.
  std::optional<int> copies;
  /// The copies of this model in one complex, such as 2 for the alpha chain of haemoglobin. It is
  /// used only where `copies` is not given.
  int stoichiometry = 1;
  /// Further members of an ensemble, laid on `model`. The search uses the mean of them all, and
  /// `model` alone is written.
  std::vector<Model> ensemble;
};

struct PlacedCopy {
  std::string name;
  /// The rotation and translation from the input model, before single chains are refined.
  Operation motion;
  /// The LLG that this copy added, and its TFZ. A tNCS pair is found together and shares them.
  double llg = 0, tfz = 0;
  /// The fraction of its residues that clash with other copies or with symmetry mates.
  double clash_fraction = 0;
  double translation_z = kNotMeasured;
};

/// A placement of the first copy.
struct MrCandidate {
  SpaceGroup group;
  PlacedCopy copy;
  /// These are set only where no placement is clear, so that refinement has to decide.
  Model model;
  /// The LLG after rigid-body refinement at higher resolution, and the fit after that of the atoms.
  double rigid_llg = kNotMeasured;
  Agreement refined;
  /// The Z score of rigid_llg among the other candidates', plus that of the refined CC-free.
  double refined_z = kNotMeasured;
};

struct MrSolution {
  /// The placed copies and any fixed model, in the data's cell and the space group that was found.
  Model model;
  std::vector<PlacedCopy> copies;
  /// The LLG, TFZ and null scores of the copy with the highest TFZ.
  double llg = 0, tfz = -HUGE_VAL;
  NullScores null;
  /// The resolution to which the copies were refined, and the sum of their sigma-A squared at 6 A.
  double d_min = HUGE_VAL, scattering_fraction = 0;
  /// The best few placements of the first copy, by rank.
  std::vector<MrCandidate> candidates;
  /// That of the best candidate.
  double refined_z = kNotMeasured;
  std::vector<Warning> warnings;
};

struct AsuSearchOptions {
  std::vector<SpaceGroup> groups;
  /// A model that is already placed, in the data's cell. `groups` then holds only its space group.
  std::optional<Model> fixed;
  Scattering scattering;
  /// A clear solution to go on from. Its copies name the models of this search.
  const MrSolution* start = nullptr;
  /// Whether further copies get only the quick search.
  bool is_brief = false;
  /// Called as each search for a copy begins.
  std::function<void()> on_search;
};

/// If no copy reaches kClearTfz, returns the best placement all the same. The solution has no
/// copies if none passes the packing test.
MrSolution fill_asymmetric_unit(std::span<const SearchModel> models, const SearchData& data,
                                const AsuSearchOptions& options);

}  // namespace harker
