#pragma once

#include "harker/mr/target.h"

namespace harker {

enum class Refined : uint8_t { poses, qualities, both };

/// Moves the parts, or fits their qualities, beside a background that stays. Returns the
/// log-likelihood gain of them all.
double refine_parts(std::span<Part> parts, const Target& target, const Background& background,
                    Refined what);

}  // namespace harker
