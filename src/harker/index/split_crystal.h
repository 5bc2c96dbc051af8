#pragma once

#include <optional>

#include "harker/refine/refine.h"

namespace harker {

/// Looks for the domains of a cracked crystal around the indexed spots, which must have their
/// pixels. If there are any, the model is refined again, on centroids from which the domains'
/// rotations have been taken out, and its crystal has the domains.
std::optional<RefineResult> refine_split_crystal(const Experiment& experiment,
                                                 const std::vector<Spot>& spots,
                                                 const RefineOptions& options);

}  // namespace harker
