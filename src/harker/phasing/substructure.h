// Finds the anomalous scatterers from the Bijvoet differences alone.
#pragma once

#include "harker/core/progress.h"
#include "harker/model/blobs.h"
#include "harker/model/in_place.h"

namespace harker {

struct Substructure {
  SpaceGroup group;
  /// By falling height.
  std::vector<MapPeak> sites;
  /// The resolution of the search, the CC of each trial, and those of trials on shuffled
  /// differences.
  double d_min = 0;
  std::vector<double> trials;
  NullScores null;

  /// The best CC above the null's mean, in the null's standard deviations.
  double z_score() const;
};

/// A substructure with this Z score is no chance fit. The best of hundreds of false ones reaches 5
/// or 6.
inline constexpr double kClearSubstructureZ = 7;

/// Searches the groups in turn, the first of them most, until a substructure stands out. `sigmas`
/// are those of the rows' Bijvoet differences, and `sites` is about how many to expect.
Substructure find_substructure(const Observed& observed, std::span<const double> sigmas,
                               std::span<const SpaceGroup> groups, size_t sites,
                               const Progress& progress);

}  // namespace harker
