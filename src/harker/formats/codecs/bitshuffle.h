// The bit transposition of Masui et al. 2015, Astron. Comput. 12, 181: a block of n elements is
// stored as one plane of n / 8 bytes for each bit, from the lowest up. n is a multiple of 8.
#pragma once

#include <cstddef>
#include <cstdint>

namespace harker {

void unshuffle_bits(const uint8_t* planes, size_t count, size_t element_size, uint8_t* elements);
void shuffle_bits(const uint8_t* elements, size_t count, size_t element_size, uint8_t* planes);

}  // namespace harker
