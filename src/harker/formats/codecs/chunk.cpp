#include "harker/formats/codecs/chunk.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <utility>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/deflate.h"
#include "harker/formats/codecs/bitshuffle.h"
#include "harker/formats/codecs/lz4_block.h"

namespace harker {
namespace {

// An LZ4 or compressed bitshuffle chunk starts with its decompressed size (8 bytes) and its block
// size (4 bytes). Each block starts with its compressed size (4 bytes). All are big-endian.
constexpr size_t kChunkHeaderBytes = 12;
// The bitshuffle library's default, which a block size of 0 stands for.
constexpr size_t kDefaultBlockBytes = 8192;

// The bitshuffle block size in bytes, from a chunk's header.
size_t declared_block_size(ByteSpan chunk) {
  const size_t declared = read_big_endian(chunk.subspan(8, 4));
  return declared > 0 ? declared : kDefaultBlockBytes;
}

// Removes the next compressed block from `rest` and returns it; empty if the chunk ends too soon.
ByteSpan take_block(ByteSpan& rest) {
  if (rest.size() < 4 || read_big_endian(rest.first(4)) > rest.size() - 4) return {};
  const ByteSpan block = rest.subspan(4, read_big_endian(rest.first(4)));
  rest = rest.subspan(4 + block.size());
  return block;
}

bool expand_with_liblz4(ByteSpan block, std::span<uint8_t> out) {
  return !block.empty() &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                             reinterpret_cast<char*>(out.data()), static_cast<int>(block.size()),
                             static_cast<int>(out.size())) == std::ssize(out);
}

bool decode_lz4(ByteSpan chunk, std::span<uint8_t> out) {
  if (declared_size(chunk) != out.size()) return false;
  const size_t block_size = read_big_endian(chunk.subspan(8, 4));
  for (ByteSpan rest = chunk.subspan(kChunkHeaderBytes); !out.empty();) {
    const auto part = out.first(std::min(block_size, out.size()));
    const ByteSpan block = take_block(rest);
    if (block.empty()) return false;
    // A block that would not shrink is stored as it is.
    if (block.size() == part.size()) {
      std::ranges::copy(block, part.begin());
    } else if (!expand_with_liblz4(block, part)) {
      return false;
    }
    out = out.subspan(part.size());
  }
  return true;
}

bool decode_bitshuffle(ChunkCodec codec, ByteSpan chunk, size_t element_size,
                       std::span<uint8_t> out) {
  BitshuffleReader reader(codec, chunk, element_size, out.size());
  while (!out.empty()) {
    const size_t size = reader.next(out.data());
    if (size == 0) return false;
    out = out.subspan(size);
  }
  return true;
}

bool decode_shuffle_gzip(ByteSpan chunk, size_t element_size, std::span<uint8_t> out) {
  Bytes planes(out.size());
  if (!inflate_zlib(chunk, planes)) return false;
  const size_t count = out.size() / element_size;
  for (size_t byte = 0; byte < element_size; ++byte) {
    for (size_t i = 0; i < count; ++i) out[i * element_size + byte] = planes[byte * count + i];
  }
  return true;
}

}  // namespace

BitshuffleReader::BitshuffleReader(ChunkCodec codec, ByteSpan chunk, size_t element_size,
                                   size_t size)
    : codec_(codec), rest_(chunk), element_size_(element_size), left_(size) {
  size_t block_size = kDefaultBlockBytes;
  if (size == 0 ||
      (codec == ChunkCodec::bitshuffle ? chunk.size() : declared_size(chunk)) != size) {
    return;
  }
  if (codec != ChunkCodec::bitshuffle) {
    block_size = declared_block_size(chunk);
    rest_ = chunk.subspan(kChunkHeaderBytes);
  }
  if (block_size % (8 * element_size) != 0) return;
  block_size_ = std::min(block_size, size);
  planes_.resize(block_size_ + kLz4Padding);
  if (codec == ChunkCodec::bitshuffle_zstd) zstd_ = {ZSTD_createDCtx(), ZSTD_freeDCtx};
}

bool BitshuffleReader::expand(std::span<uint8_t> planes) {
  if (codec_ == ChunkCodec::bitshuffle) {
    std::ranges::copy(rest_.first(planes.size()), planes.begin());
    rest_ = rest_.subspan(planes.size());
    return true;
  }
  const ByteSpan block = take_block(rest_);
  if (codec_ == ChunkCodec::bitshuffle_zstd) {
    return ZSTD_decompressDCtx(static_cast<ZSTD_DCtx*>(zstd_.get()), planes.data(), planes.size(),
                               block.data(), block.size()) == planes.size();
  }
  return rest_.size() >= kLz4Padding ? expand_lz4(block, planes)
                                     : expand_with_liblz4(block, planes);
}

size_t BitshuffleReader::next(uint8_t* out) {
  if (block_size_ == 0) return 0;
  const size_t group = 8 * element_size_;
  if (left_ < group) {
    // The last elements, too few for a group, are stored as they are.
    if (rest_.size() < left_) return 0;
    std::ranges::copy(rest_.first(left_), out);
    return std::exchange(left_, 0);
  }
  const size_t size = std::min(block_size_, left_) / group * group;
  if (!expand(planes_.span().first(size))) return 0;
  unshuffle_bits(planes_.data(), size / element_size_, element_size_, out);
  left_ -= size;
  return size;
}

uint64_t declared_size(ByteSpan chunk) {
  return chunk.size() < kChunkHeaderBytes ? 0 : read_big_endian(chunk.first(8));
}

bool decode_chunk(ChunkCodec codec, ByteSpan chunk, size_t element_size, std::span<uint8_t> out) {
  if (out.empty() || element_size == 0) return false;
  switch (codec) {
    case ChunkCodec::none:
      if (chunk.size() == out.size()) std::ranges::copy(chunk, out.begin());
      return chunk.size() == out.size();
    case ChunkCodec::lz4:
      return decode_lz4(chunk, out);
    case ChunkCodec::gzip:
      return inflate_zlib(chunk, out);
    case ChunkCodec::shuffle_gzip:
      return decode_shuffle_gzip(chunk, element_size, out);
    default:
      return decode_bitshuffle(codec, chunk, element_size, out);
  }
}

std::optional<ChunkBlocks> find_blocks(ByteSpan chunk, size_t element_size, size_t elements) {
  if (declared_size(chunk) != elements * element_size || chunk.size() > UINT32_MAX) return {};
  ChunkBlocks blocks{declared_block_size(chunk), {kChunkHeaderBytes}};
  if (blocks.size % (8 * element_size) != 0) return {};
  ByteSpan rest = chunk.subspan(kChunkHeaderBytes);
  for (size_t done = 0; done < elements / 8 * 8 * element_size; done += blocks.size) {
    if (take_block(rest).empty()) return {};
    blocks.starts.push_back(static_cast<uint32_t>(chunk.size() - rest.size()));
  }
  if (rest.size() < elements % 8 * element_size) return {};
  return blocks;
}

Bytes encode_bitshuffle_lz4(ByteSpan elements, size_t element_size) {
  Bytes chunk;
  append_big_endian(elements.size(), 8, chunk);
  append_big_endian(kDefaultBlockBytes, 4, chunk);
  Bytes planes(kDefaultBlockBytes);
  std::vector<char> packed(LZ4_COMPRESSBOUND(kDefaultBlockBytes));
  for (const size_t group = 8 * element_size; elements.size() >= group;) {
    const size_t size = std::min(kDefaultBlockBytes, elements.size() / group * group);
    shuffle_bits(elements.data(), size / element_size, element_size, planes.data());
    const int length =
        LZ4_compress_default(reinterpret_cast<const char*>(planes.data()), packed.data(),
                             static_cast<int>(size), static_cast<int>(packed.size()));
    append_big_endian(length, 4, chunk);
    chunk.insert(chunk.end(), packed.begin(), packed.begin() + length);
    elements = elements.subspan(size);
  }
  chunk.insert(chunk.end(), elements.begin(), elements.end());
  return chunk;
}

}  // namespace harker
