#pragma once

#include "harker/core/error.h"
#include "harker/core/progress.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/beam.h"
#include "harker/scale/merge.h"
#include "harker/scale/merged_data.h"
#include "harker/stills/still.h"

namespace harker {

struct StillMergeOptions {
  KnownCrystal known;
  /// Merged data whose indexing is adopted. Their cell and group must then be the known ones.
  const MergedData* reference = nullptr;
  /// Without post-refinement, each intensity is the plain (Monte Carlo) mean of its partials.
  bool post_refines = true;
  Probe probe = Probe::x_ray;
  /// Each crystal's condition, counted from 0; empty if there are none.
  std::span<const uint8_t> conditions;
};

/// An observation as it was merged.
struct ScaledPartial {
  /// The partiality is 0 for an observation that was left out, or is too small a part to stand
  /// alone.
  float partiality = 0;
  /// The full intensity is the corrected counts times the factor, and sigma is its error.
  float factor = 0, sigma = 0;
};

struct MergedStills {
  Uniques uniques;
  /// Each condition merged on its own, with the scales and partialities of the whole.
  std::vector<Uniques> conditions;
  /// The groups that the absences cannot tell from the chosen one, which is among them.
  std::vector<SpaceGroup> candidates;
  /// The reindexing operators of the indexing ambiguity, such as "k,h,-l".
  std::vector<std::string> other_indexings;
  /// The numbers of crystals that were reindexed by one of them, and that were rejected.
  size_t reindexed = 0, rejected = 0;
  /// The mean crystal's domain size, mosaicity and bandwidth, after post-refinement.
  Rocking rocking;
  /// One for each observation, by crystal.
  std::vector<ScaledPartial> partials;
  std::vector<Warning> warnings;
};

/// Finds the symmetry, resolves the indexing ambiguity, post-refines and merges. The crystals come
/// indexed in the reduced cell, and leave in the conventional one. Throws NoResult if the cell
/// cannot have the known group.
MergedStills merge_stills(std::span<StillCrystal> crystals, const Cell& reduced,
                          const StillMergeOptions& options, const Progress& progress = {});

}  // namespace harker
