#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace harker {

/// Up to this many bytes past a block are read, and past the output written.
inline constexpr size_t kLz4Padding = 64;

/// Fills all of `out` from a block of LZ4, or returns false. Bit planes end in long runs, which
/// liblz4 copies a word at a time since it may not write past the end; this does so in vectors.
bool expand_lz4(std::span<const uint8_t> block, std::span<uint8_t> out);

}  // namespace harker
