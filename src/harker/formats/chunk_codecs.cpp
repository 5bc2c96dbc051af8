#include "harker/formats/chunk_codecs.h"

#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "harker/formats/bitshuffle.h"

namespace harker {
namespace {

// Such a chunk starts with its size in 8 bytes and its blocks' size in 4; each block starts with
// its compressed size in 4. All are big-endian.
constexpr size_t kHeader = 12;
constexpr size_t kUsualBlock = 8192;

uint64_t big_endian(ByteSpan bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

void append_big_endian(uint64_t value, int size, Bytes& out) {
  while (size-- > 0) out.push_back(static_cast<uint8_t>(value >> (8 * size)));
}

// Empty if the chunk ends too soon.
ByteSpan take_block(ByteSpan& rest) {
  if (rest.size() < 4 || big_endian(rest.first(4)) > rest.size() - 4) return {};
  const ByteSpan block = rest.subspan(4, big_endian(rest.first(4)));
  rest = rest.subspan(4 + block.size());
  return block;
}

bool lz4_block(ByteSpan block, std::span<uint8_t> out) {
  return !block.empty() &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                             reinterpret_cast<char*>(out.data()), static_cast<int>(block.size()),
                             static_cast<int>(out.size())) == std::ssize(out);
}

bool decode_lz4(ByteSpan chunk, std::span<uint8_t> out) {
  if (declared_size(chunk) != out.size()) return false;
  const size_t block_size = big_endian(chunk.subspan(8, 4));
  for (ByteSpan rest = chunk.subspan(kHeader); !out.empty();) {
    const auto part = out.first(std::min(block_size, out.size()));
    const ByteSpan block = take_block(rest);
    if (block.empty()) return false;
    // A block that would not shrink is stored as it is.
    if (block.size() == part.size()) {
      std::ranges::copy(block, part.begin());
    } else if (!lz4_block(block, part)) {
      return false;
    }
    out = out.subspan(part.size());
  }
  return true;
}

bool decode_bitshuffle(ChunkCodec codec, ByteSpan rest, size_t element_size,
                       std::span<uint8_t> out) {
  size_t block_size = kUsualBlock;
  if (codec == ChunkCodec::bitshuffle) {
    if (rest.size() != out.size()) return false;
  } else {
    if (declared_size(rest) != out.size()) return false;
    if (const size_t declared = big_endian(rest.subspan(8, 4)); declared > 0) block_size = declared;
    rest = rest.subspan(kHeader);
  }
  const size_t group = 8 * element_size;
  if (block_size % group != 0) return false;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd(
      codec == ChunkCodec::bitshuffle_zstd ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx);
  Bytes buffer(std::min(block_size, out.size()) + kBitshufflePadding);
  while (out.size() >= group) {
    const auto planes = std::span(buffer).first(std::min(block_size, out.size() / group * group));
    if (codec == ChunkCodec::bitshuffle) {
      std::ranges::copy(rest.first(planes.size()), planes.begin());
      rest = rest.subspan(planes.size());
    } else if (const ByteSpan block = take_block(rest);
               zstd ? ZSTD_decompressDCtx(zstd.get(), planes.data(), planes.size(), block.data(),
                                          block.size()) != planes.size()
                    : !lz4_block(block, planes)) {
      return false;
    }
    unshuffle_bits(planes.data(), planes.size() / element_size, element_size, out.data());
    out = out.subspan(planes.size());
  }
  // The last elements, too few for a group, are stored as they are.
  if (rest.size() < out.size()) return false;
  std::ranges::copy(rest.first(out.size()), out.begin());
  return true;
}

bool decode_gzip(ByteSpan chunk, std::span<uint8_t> out) {
  uLongf size = out.size();
  return uncompress(out.data(), &size, chunk.data(), chunk.size()) == Z_OK && size == out.size();
}

bool decode_shuffle_gzip(ByteSpan chunk, size_t element_size, std::span<uint8_t> out) {
  Bytes planes(out.size());
  if (!decode_gzip(chunk, planes)) return false;
  const size_t count = out.size() / element_size;
  for (size_t byte = 0; byte < element_size; ++byte) {
    for (size_t i = 0; i < count; ++i) out[i * element_size + byte] = planes[byte * count + i];
  }
  return true;
}

}  // namespace

uint64_t declared_size(ByteSpan chunk) {
  return chunk.size() < kHeader ? 0 : big_endian(chunk.first(8));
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
      return decode_gzip(chunk, out);
    case ChunkCodec::shuffle_gzip:
      return decode_shuffle_gzip(chunk, element_size, out);
    default:
      return decode_bitshuffle(codec, chunk, element_size, out);
  }
}

std::optional<ChunkBlocks> find_blocks(ByteSpan chunk, size_t element_size, size_t elements) {
  if (declared_size(chunk) != elements * element_size || chunk.size() > UINT32_MAX) return {};
  const size_t declared = big_endian(chunk.subspan(8, 4));
  ChunkBlocks blocks{declared > 0 ? declared : kUsualBlock, {kHeader}};
  if (blocks.size % (8 * element_size) != 0) return {};
  ByteSpan rest = chunk.subspan(kHeader);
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
  append_big_endian(kUsualBlock, 4, chunk);
  Bytes planes(kUsualBlock);
  std::vector<char> packed(LZ4_COMPRESSBOUND(kUsualBlock));
  for (const size_t group = 8 * element_size; elements.size() >= group;) {
    const size_t size = std::min(kUsualBlock, elements.size() / group * group);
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
