#pragma once

#include <vector>

#include "harker/core/statistics.h"
#include "harker/experiment/reflections.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// The intensities of all sweeps, indexed consistently in one reduced basis.
struct CommonIndexing {
  /// The mean reduced cell.
  Cell cell;
  /// The change from each sweep's own basis to the common one.
  std::vector<BasisChange> changes;
  std::vector<ESquared> intensities;
};

/// The correlation of reindexed intensities with the result of merge_equivalents.
Correlation correlation_with(const std::vector<ESquared>& merged, const LaueGroup& laue,
                             std::span<const ESquared> intensities, const BasisChange& change);

/// The numbers of the sweeps whose lattice is not the one that over half of them have.
std::vector<size_t> sweeps_of_other_cells(const std::vector<Sweep>& sweeps);

/// Resolves the indexing ambiguity: from the largest sweep down, each takes the indexing in which
/// it correlates best with those before it. Throws NoResult if the cells differ.
CommonIndexing index_consistently(const std::vector<Sweep>& sweeps, const ResolutionRange& range);

}  // namespace harker
