// The scores of sample_math.h on the CPU, with one SIMD lane for each sample.
#pragma once

#include "harker/index/samples.h"

namespace harker {

void score_directions(const Samples& samples, std::span<const DirectionTerms> terms,
                      uint16_t* scores);
void score_turns(const Samples& samples, std::span<const TurnTerms> terms, uint16_t* scores);

}  // namespace harker
