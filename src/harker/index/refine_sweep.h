// Refinement of a whole sweep: its lattices, slips and domains, with the spots indexed anew.
#pragma once

#include "harker/refine/refine.h"

namespace harker {

struct RefinedSweep {
  /// The last refinement of the sweep's own crystal.
  RefineResult fit;
  size_t indexed = 0;
};

/// Updates the sweep's experiment, and its spots' indices and flags. A slip is looked for only if
/// the spots are from all frames.
RefinedSweep refine_sweep(Sweep& sweep, const RefineOptions& options);

}  // namespace harker
