#include "harker/formats/codecs/oxford.h"

#include <array>
#include <utility>

#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

constexpr int kZeroByte = 127, kShortFollows = 127, kLongFollows = 128;

// Reads numbers in turn. Past the end it gives zeros, and is no longer whole.
struct ByteCursor {
  ByteSpan bytes;
  size_t at = 0;

  template <class T>
  T take() {
    return number_at<T>(bytes, std::exchange(at, at + sizeof(T)));
  }
  bool is_whole() const { return at <= bytes.size(); }
};

uint32_t difference_of(int code, ByteCursor& shorts, ByteCursor& longs) {
  if (code == kShortFollows) return shorts.take<int16_t>();
  return code == kLongFollows ? longs.take<int32_t>() : code;
}

uint32_t next_difference(ByteCursor& in) {
  return difference_of(in.take<uint8_t>() - kZeroByte, in, in);
}

// A byte gives the bits per code of two groups of eight. The wide differences follow both groups.
bool decode_ty6_block(ByteCursor& in, uint32_t& value, std::span<uint32_t, 16> pixels) {
  const int widths = in.take<uint8_t>();
  std::array<int, 16> codes{};
  for (size_t half = 0; half < 2; ++half) {
    const int bits = widths >> (4 * half) & 15;
    if (bits > 8) return false;
    uint64_t group = 0;
    for (int byte = 0; byte < bits; ++byte) group |= uint64_t{in.take<uint8_t>()} << (8 * byte);
    const int zero = bits == 0 ? 0 : (1 << (bits - 1)) - 1;
    for (size_t i = 0; i < 8; ++i, group >>= bits) {
      codes[8 * half + i] = static_cast<int>(group & ((1U << bits) - 1)) - zero;
    }
  }
  for (size_t i = 0; i < codes.size(); ++i) pixels[i] = value += difference_of(codes[i], in, in);
  return true;
}

}  // namespace

bool decode_ty1(ByteSpan bytes, size_t short_count, std::span<uint32_t> pixels) {
  if (bytes.size() < pixels.size() + 2 * short_count) return false;
  ByteCursor shorts{bytes.subspan(pixels.size(), 2 * short_count)};
  ByteCursor longs{bytes.subspan(pixels.size() + 2 * short_count)};
  uint32_t value = 0;
  for (size_t at = 0; at < pixels.size(); ++at) {
    pixels[at] = value += difference_of(bytes[at] - kZeroByte, shorts, longs);
  }
  return shorts.is_whole() && longs.is_whole();
}

bool decode_ty5(ByteSpan bytes, size_t width, std::span<uint32_t> pixels) {
  ByteCursor in{bytes};
  for (size_t at = 0; at < pixels.size() && in.is_whole(); ++at) {
    pixels[at] = (at % width == 0 ? 0 : pixels[at - 1]) + next_difference(in);
  }
  return in.is_whole();
}

bool decode_ty6(ByteSpan bytes, size_t width, std::span<uint32_t> pixels) {
  // The size of the rows' data comes first, and a table of where each row starts comes last.
  const size_t size = number_at<uint32_t>(bytes, 0), height = pixels.size() / width;
  if (bytes.size() < 4 + size + 4 * height) return false;
  for (size_t y = 0; y < height; ++y) {
    ByteCursor in{bytes.subspan(4, size), number_at<uint32_t>(bytes, 4 + size + 4 * y)};
    const std::span<uint32_t> row = pixels.subspan(y * width, width);
    uint32_t value = row[0] = next_difference(in);
    size_t x = 1;
    for (; x + 16 <= width; x += 16) {
      if (!decode_ty6_block(in, value, row.subspan(x).first<16>())) return false;
    }
    for (; x < width; ++x) row[x] = value += next_difference(in);
    if (!in.is_whole()) return false;
  }
  return true;
}

}  // namespace harker
