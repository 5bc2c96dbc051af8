#pragma once

#include <vector>

#include "harker/core/statistics.h"
#include "harker/crystal/cell_groups.h"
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

/// Groups the sweeps by their reduced cells.
std::vector<CellGroup> group_by_cell(const std::vector<Sweep>& sweeps);

/// Resolves the indexing ambiguity. Of a few sweeps, from the largest down, each takes the indexing
/// in which it correlates best with those before it. Many go to index_jointly, with any known
/// group. Throws NoResult if the cells differ.
CommonIndexing index_consistently(const std::vector<Sweep>& sweeps, const ResolutionRange& range,
                                  const std::optional<SpaceGroup>& known = std::nullopt);

}  // namespace harker
