// Fills the asymmetric unit, copy by copy.
#pragma once

#include "harker/core/progress.h"
#include "harker/mr/copy_search.h"

namespace harker {

struct SearchModel {
  std::string name;
  Model model;
  double identity = 1;
  /// By default as many as the solvent content suggests, and the data confirm.
  std::optional<int> copies;
  /// Where their number is estimated: how many come together, as in a file with several alike.
  int multiple = 1;
};

struct PlacedCopy {
  std::string name;
  /// From the model as it came, before the refinement of single chains.
  Operation motion;
  /// What it added when it was found; a pair that was found together shares these.
  double gain = 0, z = 0;
  double clashing = 0;
};

struct Assembly {
  /// With the data's cell, and the group that suits it.
  Model model;
  std::vector<PlacedCopy> copies;
  /// Of the copy that stood out most.
  double gain = 0, z = -HUGE_VAL;
  NullScores null;
  /// The resolution to which the copies were refined, and the share of the scattering they explain.
  double d_min = HUGE_VAL, explained = 0;
  std::vector<Warning> warnings;
};

struct AssemblyOptions {
  std::vector<SpaceGroup> groups;
  /// In the data's cell and in the one group.
  std::optional<Model> fixed;
  Scattering scattering;
};

/// If no copy stands out, the best that there is; with no copies if none can be packed.
Assembly assemble(std::span<const SearchModel> models, const SearchData& data,
                  const AssemblyOptions& options);

}  // namespace harker
