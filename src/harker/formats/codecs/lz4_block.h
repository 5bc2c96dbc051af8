#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace harker {

/// expand_lz4 may read this many bytes past its block, and write as many past its output.
inline constexpr size_t kLz4Padding = 64;

/// Fills all of `out` from a block of LZ4, or returns false. It is faster than liblz4 on bit
/// planes, whose long final runs liblz4 must copy a word at a time so as not to write past the end.
bool expand_lz4(std::span<const uint8_t> block, std::span<uint8_t> out);

}  // namespace harker
