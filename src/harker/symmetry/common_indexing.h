#pragma once

#include <vector>

#include "harker/core/statistics.h"
#include "harker/experiment/reflections.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// All the sweeps' intensities in one reduced basis.
struct CommonIndexing {
  /// The mean reduced cell.
  Cell cell;
  /// From each sweep's own basis.
  std::vector<BasisChange> changes;
  std::vector<Normalised> intensities;
};

/// How well intensities, once reindexed, correlate with merged ones (see merged_in).
Correlation agreement(const std::vector<Normalised>& merged, const LaueGroup& laue,
                      std::span<const Normalised> intensities, const BasisChange& change);

/// The sweeps whose lattice is not the one that over half of them have.
std::vector<size_t> sweeps_of_other_cells(const std::vector<Sweep>& sweeps);

/// Where the lattice has more symmetry than the crystal, each sweep takes the indexing in which it
/// agrees best with those before it. NoResult if the cells differ.
CommonIndexing index_alike(const std::vector<Sweep>& sweeps, const ResolutionRange& range);

}  // namespace harker
