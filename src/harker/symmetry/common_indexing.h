#pragma once

#include <vector>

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

/// Where the lattice has more symmetry than the crystal, each sweep takes the indexing in which it
/// agrees best with those before it. NoResult if the cells differ.
CommonIndexing index_alike(const std::vector<Sweep>& sweeps, const ResolutionRange& range);

}  // namespace harker
