// Isomorphous placement: a model of the same crystal form, but perhaps not of the same indexing.
#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// A null distribution: the LLGs of deliberately wrong placements.
struct NullScores {
  std::vector<double> scores;

  /// The Z score: how many of the null's standard deviations a score lies above its mean.
  double z_of(double score) const;
};

struct InPlace {
  /// The model in the data's cell and indexing, and the space group that suits it best.
  Model model;
  SpaceGroup group;
  /// The reindexing operator from the data's indices to those of the model's file.
  BasisChange reindexing;
  /// Whether the file's cell, if it has one, is the data's.
  bool cell_matches = true;
};

/// Whether the model has a cell, and on some axes it is the data's.
bool cells_match(const UnitCell& data, const Model& model);

/// Tries every reindexing that matches the model's cell to the data's, in each of the groups, and
/// returns the one with the best LLG.
InPlace fit_in_place(const Model& model, const Observed& observed,
                     std::span<const SpaceGroup> groups, const Scattering& scattering);

struct Standing {
  /// The LLG and the correlation of normalised amplitudes, at low resolution with no bulk solvent.
  double llg = 0, correlation = 0;
  NullScores null;
};

/// Scores a placed model, and randomly translated copies, which keep the LLG that the orientation
/// alone earns. In P 1, where translation changes nothing, the copies are rotated.
Standing standing_of(const Model& model, const Observed& observed, const Scattering& scattering,
                     int null_size = 16);

}  // namespace harker
