// Puts the user's models into the crystal: where they stand if they fit there, and else by search.
#pragma once

#include "harker/mr/assemble.h"

namespace harker {

struct PlacementRequest {
  /// The parts of one crystal.
  std::vector<SearchModel> models;
  /// Each may stand in for the first of those.
  std::vector<SearchModel> alternatives;
  std::optional<Model> fixed;
  /// The data's own first.
  std::vector<SpaceGroup> groups;
  Scattering scattering;
  Progress progress;
};

struct Attempt {
  std::string name;
  size_t copies = 0;
  double z = kNotMeasured;
  /// At one resolution for all, so that they can be compared.
  double llg = kNotMeasured;
};

struct Placement {
  /// Refined as rigid bodies.
  Assembly assembly;
  /// From the data's indices to those of the model's file, if it was not searched for.
  std::optional<BasisChange> reindexing;
  std::optional<Pseudotranslation> pseudotranslation;
  std::vector<Attempt> attempts;
  std::vector<std::string> notes;
};

/// One model where it stands, in the indexing and the group that suit it.
Placement place_as_given(const SearchModel& model, const Observed& observed,
                         std::span<const SpaceGroup> groups, const Scattering& scattering);

/// The same, and if that does not fit, molecular replacement. NoResult if nothing can be packed.
Placement place_by_search(PlacementRequest request, const Observed& observed);

}  // namespace harker
