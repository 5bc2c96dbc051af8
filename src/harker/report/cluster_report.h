// What the report says of data that were sorted into clusters, or merged in parts.
#pragma once

#include "harker/cluster/clusters.h"
#include "harker/model/difference.h"
#include "harker/scale/merging_statistics.h"

namespace harker {

/// A sweep among the others of its lattice, when all were on one scale.
struct Membership {
  /// The cell on the common axes.
  Cell cell;
  /// The means over its frames, and the resolution at which its <I/sigma> falls to 1.
  double scale = kNotMeasured, b = kNotMeasured, d_min = kNotMeasured;
  /// The cluster's index is that in the report.
  ClusterFit fit;
};

struct ClusterReport {
  /// The sweeps' positions among all that were given, from 0.
  std::vector<size_t> sweeps;
  std::string folder = ".", verdict;
  /// Its correlation with the largest cluster of its lattice.
  double cc = kNotMeasured;
  std::optional<SpaceGroup> group;
  Cell cell;
  std::optional<ShellStatistics> overall;
};

struct DifferenceReport {
  Isomorphism isomorphism;
  /// The regions above 3 r.m.s., and those below -3 with their heights negated.
  std::vector<Blob> blobs, holes;
  std::optional<double> occupancy;
};

/// The stills of one condition, or the sweeps of one wavelength.
struct PartReport {
  std::string name;
  /// Its stills' crystals, or its sweeps.
  size_t count = 0;
  double wavelength = 0;
  ShellStatistics overall;
  /// A condition's difference from the first, if there is a model.
  std::optional<DifferenceReport> difference;

  std::string folder() const { return "condition_" + name; }
};

}  // namespace harker
