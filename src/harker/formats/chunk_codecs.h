// The compressions that detectors apply to HDF5 chunks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "harker/formats/file_io.h"

namespace harker {

enum class ChunkCodec : uint8_t {
  none,
  bitshuffle,
  bitshuffle_lz4,
  bitshuffle_zstd,
  lz4,
  gzip,
  shuffle_gzip,
};

/// Fills all of `out`, or returns false if the chunk is damaged or of another size.
bool decode_chunk(ChunkCodec codec, ByteSpan chunk, size_t element_size, std::span<uint8_t> out);

/// The size that a chunk with a header (LZ4 or zstd inside) says it has; 0 if it is too short.
uint64_t declared_size(ByteSpan chunk);

/// The blocks of a bitshuffle chunk with a header.
struct ChunkBlocks {
  /// In bytes, unpacked.
  size_t size = 0;
  /// Each block's place in the chunk, and then that of the last few elements, which are in none.
  std::vector<uint32_t> starts;
};
/// Empty if the chunk is cut short or of another size.
std::optional<ChunkBlocks> find_blocks(ByteSpan chunk, size_t element_size, size_t elements);

Bytes encode_bitshuffle_lz4(ByteSpan elements, size_t element_size);

}  // namespace harker
