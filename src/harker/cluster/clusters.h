// Sorts crystals of one lattice into forms by their intensities, and finds those that fit none.
#pragma once

#include "harker/cluster/crystal_intensities.h"

namespace harker {

struct ClusterFit {
  /// Its cluster's index; empty if the crystal is to be left out.
  std::optional<size_t> cluster;
  /// The correlation with the nearest cluster's other crystals, noise aside, and what the crystal
  /// adds to that cluster's CC1/2.
  double cc = kNotMeasured, delta_cc_half = kNotMeasured;
  /// Its place on the two principal axes of the crystals' differences.
  std::array<double, 2> place{};
};

struct Clusters {
  /// The crystals of each cluster in ascending order, the largest cluster first. There is at least
  /// one.
  std::vector<std::vector<size_t>> members;
  /// Each cluster's correlation with the first, noise aside.
  std::vector<double> cc_with_first;
  std::vector<ClusterFit> crystals;
  /// If a cluster's crystals differ by degrees, with no gap to part them at: the correlation
  /// between its two ends.
  double cc_across_range = kNotMeasured;
};

/// Takes time in proportion to the observations and the clusters.
Clusters find_clusters(const CrystalIntensities& data);

}  // namespace harker
