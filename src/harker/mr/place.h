// Puts the user's models into the crystal: where they stand if they fit there, and else by search.
#pragma once

#include "harker/mr/asu_search.h"

namespace harker {

struct PlacementRequest {
  /// The models of the different molecules in the crystal.
  std::vector<SearchModel> models;
  /// Other candidates for the first of `models`; the one that does best is kept.
  std::vector<SearchModel> alternatives;
  std::optional<Model> fixed;
  /// The candidate space groups, with the data's own first.
  std::vector<SpaceGroup> groups;
  Scattering scattering;
  Progress progress;
};

/// One set of models that was tried, for the report.
struct ModelAttempt {
  std::string name;
  size_t copies = 0;
  double tfz = kNotMeasured;
  /// The LLG at a resolution that is common to all attempts, so that they can be compared.
  double llg = kNotMeasured;
};

struct ModelPlacement {
  /// The placed model, after rigid-body refinement.
  MrSolution solution;
  /// The reindexing operator from the data's indices to those of the model's file. It is set only
  /// for a model that was taken where it stood.
  std::optional<BasisChange> reindexing;
  std::optional<TranslationalNcs> tncs;
  std::vector<ModelAttempt> attempts;
  std::vector<std::string> notes;
};

/// Takes one model where it stands, in the indexing and the space group that fit it best.
ModelPlacement place_as_given(const SearchModel& model, const Observed& observed,
                              std::span<const SpaceGroup> groups, const Scattering& scattering);

/// Tries place_as_given where the cells match, and then molecular replacement until the data are
/// explained: with the models whole, their chains, their domains, and an ensemble of alternatives.
/// Throws NoResult if nothing passes the packing test.
ModelPlacement place_by_search(const PlacementRequest& request, const Observed& observed);

}  // namespace harker
