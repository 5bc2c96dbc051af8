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
};

struct PlacedCopy {
  std::string name;
  /// The rotation and translation from the input model, before single chains are refined.
  Operation motion;
  /// The LLG that this copy added, and its TFZ. A tNCS pair is found together and shares them.
  double llg = 0, tfz = 0;
  /// The fraction of its residues that clash with other copies or with symmetry mates.
  double clash_fraction = 0;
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
  std::vector<Warning> warnings;
};

struct AsuSearchOptions {
  std::vector<SpaceGroup> groups;
  /// A model that is already placed, in the data's cell. `groups` then holds only its space group.
  std::optional<Model> fixed;
  Scattering scattering;
};

/// If no copy reaches kClearTfz, returns the best placement all the same. The solution has no
/// copies if none passes the packing test.
MrSolution fill_asymmetric_unit(std::span<const SearchModel> models, const SearchData& data,
                                const AsuSearchOptions& options);

}  // namespace harker
