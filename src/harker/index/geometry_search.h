#pragma once

#include "harker/index/lattice_finder.h"

namespace harker {

/// Looks for a rotation axis and a beam centre that explain the spots clearly better than the
/// header's do. `so_far` is the solution under the header's geometry, with a score of 0 if there is
/// none, and is returned if nothing beats it.
IndexingSolution search_geometry(const Experiment& header, const std::vector<Spot>& spots,
                                 const IndexOptions& options, const IndexerChoice& choice,
                                 IndexingSolution so_far);

}  // namespace harker
