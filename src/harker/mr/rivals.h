// Where no placement stands out of the null, refinement decides between the best few.
#pragma once

#include "harker/mr/asu_search.h"

namespace harker {

/// A placement with this refined Z score is more likely right than not.
inline constexpr double kClearRefinedZ = 7;

/// Refines each candidate that has a model, with the others as its null, and ranks them anew. The
/// best becomes the solution if it reaches kClearRefinedZ.
void decide_by_refinement(MrSolution& solution, const Observed& observed,
                          const Scattering& scattering);

}  // namespace harker
