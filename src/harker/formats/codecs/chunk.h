// The compressions that detectors apply to HDF5 chunks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "harker/core/memory.h"
#include "harker/formats/bytes/file_io.h"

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

/// Unpacks a chunk of bitshuffle, with or without compression, one block at a time.
class BitshuffleReader {
 public:
  /// The chunk must outlive the reader. `size` is the decompressed size in bytes.
  BitshuffleReader(ChunkCodec codec, ByteSpan chunk, size_t element_size, size_t size);

  /// The block size in bytes; 0 if the chunk is damaged or of another size.
  size_t longest_block() const { return block_size_; }
  /// Writes the next block, and returns its size: 0 if it is damaged, or there is none.
  size_t next(uint8_t* out);

 private:
  bool expand(std::span<uint8_t> planes);

  ChunkCodec codec_;
  ByteSpan rest_;
  size_t element_size_, left_, block_size_ = 0;
  Scratch<uint8_t> planes_;
  std::shared_ptr<void> zstd_;
};

inline bool is_bitshuffle(ChunkCodec codec) {
  return codec == ChunkCodec::bitshuffle || codec == ChunkCodec::bitshuffle_lz4 ||
         codec == ChunkCodec::bitshuffle_zstd;
}

/// The decompressed size in the header of an LZ4 or compressed bitshuffle chunk; 0 if it is too
/// short.
uint64_t declared_size(ByteSpan chunk);

/// The blocks of a bitshuffle chunk with a header.
struct ChunkBlocks {
  /// The decompressed size of one block, in bytes.
  size_t size = 0;
  /// Each block's offset in the chunk, and then that of the last few elements, which are in no
  /// block.
  std::vector<uint32_t> starts;
};
/// Finds the blocks without decompressing them; nothing if the chunk is cut short or of another
/// size.
std::optional<ChunkBlocks> find_blocks(ByteSpan chunk, size_t element_size, size_t elements);

Bytes encode_bitshuffle_lz4(ByteSpan elements, size_t element_size);

}  // namespace harker
