#pragma once

#include "harker/mr/likelihood.h"

namespace harker {

enum class Refined : uint8_t { poses, sigma_a, both };

/// Maximises the LLG over the copies' rigid-body poses, their sigma-A curves or both, beside a
/// partial structure that stays fixed. Returns the LLG of the whole.
double refine_copies(std::span<ModelCopy> copies, const LikelihoodTarget& target,
                     const PartialStructure& fixed, Refined what);

}  // namespace harker
