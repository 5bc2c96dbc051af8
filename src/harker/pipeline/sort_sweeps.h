// The step that sorts many sweeps into crystal forms, by their cells and their intensities.
#pragma once

#include "harker/pipeline/scale_sweeps.h"

namespace harker {

struct SweepCluster {
  /// It has scales only if it is the whole of what was scaled together.
  ScaledSweeps scaled;
  /// Its correlation with the largest cluster of its lattice.
  double cc = kNotMeasured;
};

/// The largest cluster comes first, and its dataset lists all other sweeps as left out. Those of
/// one lattice share an indexing. A few sweeps, or any without repairs, stay one cluster as they
/// are.
std::vector<SweepCluster> sort_into_clusters(Dataset dataset, const MergeOptions& options,
                                             Context& context);

}  // namespace harker
