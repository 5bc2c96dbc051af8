#pragma once

#include "harker/core/error.h"
#include "harker/core/progress.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/beam.h"
#include "harker/scale/merged_data.h"
#include "harker/scale/uniques.h"
#include "harker/stills/still.h"

namespace harker {

struct StillMergeOptions {
  KnownCrystal known;
  /// Its indexing is adopted. Its cell and group must then be the known ones.
  const MergedData* reference = nullptr;
  /// If not, each intensity is the plain mean of its partials.
  bool post_refines = true;
  Probe probe = Probe::x_ray;
};

/// An observation as it was merged.
struct ScaledPartial {
  /// 0 for one that was left out, or is too small a part to stand alone.
  float partiality = 0;
  /// The whole intensity is the corrected counts times the factor.
  float factor = 0, sigma = 0;
};

struct MergedStills {
  Uniques uniques;
  /// The groups that the absences cannot tell from the chosen one, which is among them.
  std::vector<SpaceGroup> candidates;
  /// The other ways to index a crystal, such as "k,h,-l", and how many crystals took one.
  std::vector<std::string> other_indexings;
  size_t reindexed = 0, rejected = 0;
  /// The typical crystal's.
  Rocking rocking;
  /// By crystal, and then by observation.
  std::vector<ScaledPartial> partials;
  std::vector<Warning> warnings;
};

/// Finds the symmetry, brings the crystals to one indexing in its conventional cell, post-refines
/// and merges. They come indexed in the reduced cell. NoResult if that cannot have the known group.
MergedStills merge_stills(std::span<StillCrystal> crystals, const Cell& reduced,
                          const StillMergeOptions& options, const Progress& progress = {});

/// The median of each parameter.
Cell median_cell(std::span<const StillCrystal> crystals);

}  // namespace harker
