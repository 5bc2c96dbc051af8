#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// The largest block, in bytes, that a team can unpack in local memory. It is the usual size.
HK_INTEGER(kLargestDeviceBlock, 8192);

/// A bitshuffle-LZ4 chunk. `shuffled` of its `pixels` lie in blocks, and the rest follow plainly.
HK_STRUCT(ChunkLayout) { uint32_t pixels, shuffled, per_block, stored_size, first_marker; };

HK_FUNCTION uint64_t swap_bits(uint64_t bits, int distance, uint64_t mask) {
  const uint64_t differing = (bits ^ (bits >> distance)) & mask;
  return bits ^ differing ^ (differing << distance);
}

/// Transposes eight bytes as an 8 x 8 matrix of bits, by swapping ever larger blocks across the
/// diagonal.
HK_FUNCTION uint64_t transposed_bits(uint64_t bits) {
  bits = swap_bits(bits, 7, 0x00aa00aa00aa00aaUL);
  bits = swap_bits(bits, 14, 0x0000cccc0000ccccUL);
  return swap_bits(bits, 28, 0x00000000f0f0f0f0UL);
}

HK_END
