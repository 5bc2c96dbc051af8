// A model that comes from the same crystal form, but perhaps not from the same indexing.
#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// Scores that deliberately wrong placements reach.
struct NullScores {
  std::vector<double> scores;

  /// How many of their standard deviations a score lies above their mean.
  double z_of(double score) const;
};

struct InPlace {
  /// In the data's cell and indexing, with the group that suits it.
  Model model;
  SpaceGroup group;
  /// From the data's indices to those of the model's file.
  BasisChange reindexing;
  /// Whether the file's cell, if it has one, is the data's.
  bool cell_matches = true;
};

/// Whether the model has a cell, and on some axes it is the data's.
bool cells_match(const UnitCell& data, const Model& model);

/// Tries every way in which the model's cell matches the data's, in each of the groups.
InPlace fit_in_place(const Model& model, const Observed& observed,
                     std::span<const SpaceGroup> groups, const Scattering& scattering);

struct Standing {
  /// At low resolution and with no solvent, like the null's scores.
  double llg = 0, correlation = 0;
  NullScores null;
};

/// A placed model's score, and those of copies that are shifted at random. Shifts keep the part of
/// the score that the orientation alone earns; in P 1, where they change nothing, the copies turn.
Standing standing_of(const Model& model, const Observed& observed, const Scattering& scattering,
                     int null_size = 16);

}  // namespace harker
