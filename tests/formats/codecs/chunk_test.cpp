#include <gtest/gtest.h>
#include <lz4.h>
#include <zstd.h>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/codecs/bitshuffle.h"
#include "harker/formats/codecs/chunk.h"
#include "harker/formats/codecs/lz4_block.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Straight from the definition, one bit at a time.
Bytes planes_of(ByteSpan elements, size_t size) {
  const size_t count = elements.size() / size;
  Bytes planes(elements.size());
  for (size_t n = 0; n < 8 * elements.size(); ++n) {
    const size_t element = n / (8 * size), bit = n % (8 * size);
    planes[bit * count / 8 + element / 8] |= (elements[n / 8] >> n % 8 & 1) << element % 8;
  }
  return planes;
}

Bytes noise(size_t size) {
  Random random(size);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = random.uniform() < 0.3 ? random.bits() : 0;
  return bytes;
}

TEST(Bitshuffle, MatchesTheDefinitionOnEveryInstructionSet) {
  for (const size_t size : {1, 2, 4, 8}) {
    for (const size_t count : {1736, 4096}) {
      // Stretches of large, of small and of very small values take different branches.
      Bytes elements = noise(count * size);
      for (size_t i = 512 * size; i < 1536 * size; ++i) {
        elements[i] &= i % size > 0 ? 0 : (i < 1024 * size ? 255 : 15);
      }
      Bytes planes(elements.size());
      shuffle_bits(elements.data(), count, size, planes.data());
      EXPECT_EQ(planes, planes_of(elements, size));
      for_each_instruction_set([&] {
        Bytes back(elements.size());
        unshuffle_bits(planes.data(), count, size, back.data());
        EXPECT_EQ(back, elements);
      });
    }
  }
}

// Runs of every period, between stretches of noise.
Bytes repetitive(Random& random) {
  Bytes bytes;
  while (bytes.size() < 3000) {
    const size_t period = 1 + random.bits() % 80;
    const uint64_t bits = random.uniform() < 0.3 ? 0 : 255;
    for (size_t i = 0; i < period; ++i) bytes.push_back(random.bits() & bits);
    for (size_t i = random.bits() % 400; i > 0; --i) bytes.push_back(bytes[bytes.size() - period]);
  }
  return bytes;
}

TEST(Lz4, ExpandsWhatTheLibraryDoesAndStaysWithinItsPadding) {
  for_each_instruction_set([] {
    Random random(4);
    for (int trial = 0; trial < 400; ++trial) {
      Bytes plain = repetitive(random), block(8000), out(plain.size() + 2 * kLz4Padding, 7);
      auto* const text = reinterpret_cast<char*>(plain.data());
      auto* const packed = reinterpret_cast<char*>(block.data());
      const int size = static_cast<int>(plain.size()),
                length = LZ4_compress_default(text, packed, size, 7000);
      if (trial % 2 == 1) block[random.bits() % length] ^= 1 << trial / 2 % 8;
      const bool is_read = expand_lz4(std::span(block).first(length), std::span(out).first(size));
      EXPECT_TRUE(is_read || trial % 2 == 1);
      EXPECT_EQ(std::count(out.end() - kLz4Padding, out.end(), 7), kLz4Padding);
      if (is_read && LZ4_decompress_safe(packed, text, length, size) == size) {
        EXPECT_TRUE(std::equal(plain.begin(), plain.end(), out.begin()));
      }
    }
  });
}

// Blocks of 64 bytes and a tail, compressed by the libraries themselves.
Bytes chunk_of(ChunkCodec codec, const Bytes& elements, size_t size) {
  Bytes chunk;
  append_big_endian(elements.size(), 8, chunk);
  append_big_endian(64, 4, chunk);
  const size_t group = codec == ChunkCodec::lz4 ? 1 : 8 * size;
  ByteSpan rest = elements;
  while (rest.size() >= group) {
    const ByteSpan block = rest.first(std::min<size_t>(64, rest.size() / group * group));
    const Bytes plain =
        codec == ChunkCodec::lz4 ? Bytes(block.begin(), block.end()) : planes_of(block, size);
    std::string packed(200, '\0');
    packed.resize(codec == ChunkCodec::bitshuffle_zstd
                      ? ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1)
                      : LZ4_compress_default(reinterpret_cast<const char*>(plain.data()),
                                             packed.data(), static_cast<int>(plain.size()), 200));
    if (codec == ChunkCodec::lz4 && packed.size() >= plain.size()) packed = as_text(plain);
    append_big_endian(packed.size(), 4, chunk);
    chunk.insert(chunk.end(), packed.begin(), packed.end());
    rest = rest.subspan(block.size());
  }
  chunk.insert(chunk.end(), rest.begin(), rest.end());
  return chunk;
}

TEST(ChunkCodecs, DecodeWholeChunksAndRefuseCutOnes) {
  for (const ChunkCodec codec :
       {ChunkCodec::bitshuffle_lz4, ChunkCodec::bitshuffle_zstd, ChunkCodec::lz4}) {
    for (const size_t size : {1, 2, 4}) {
      const Bytes elements = noise(203 * size);
      const Bytes chunk = chunk_of(codec, elements, size);
      Bytes out(elements.size());
      EXPECT_TRUE(decode_chunk(codec, chunk, size, out));
      EXPECT_EQ(out, elements);
      for (size_t cut = 0; cut < chunk.size(); ++cut) {
        EXPECT_FALSE(decode_chunk(codec, ByteSpan(chunk).first(cut), size, out));
      }
    }
  }
}

TEST(PixelStorage, MarkersAndNegativeValuesAreUntrusted) {
  Frame frame;
  for (const bool is_signed : {false, true}) {
    const PixelStorage storage{1, is_signed};
    const auto stored = storage.prepare(frame, 3, 1);
    std::ranges::copy(Bytes{7, 254, 255}, stored.begin());
    storage.finish(stored);
    EXPECT_EQ(frame[0], 7);
    EXPECT_GT(std::min(frame[1], frame[2]), trusted_limit<uint16_t>({.trusted_max = 1e9}));
  }
}

}  // namespace
}  // namespace harker::test
