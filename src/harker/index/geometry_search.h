#pragma once

#include "harker/index/lattice_finder.h"

namespace harker {

/// Looks for a rotation axis and a beam centre that explain the spots clearly better than those of
/// the solution so far, which came from the header's and may be none. Returns that one otherwise.
Solution search_geometry(const Experiment& header, const std::vector<Spot>& spots,
                         const IndexOptions& options, const IndexerChoice& choice, Solution so_far);

}  // namespace harker
