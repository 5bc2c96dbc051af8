#include "harker/formats/codecs/packed.h"

#include <array>

#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

// The count of the pixels, their minimum and maximum, and a reserved word come first.
constexpr size_t kPackedHeaderBytes = 32;
// The width of a run's differences by its code. The last code stands for the full width.
constexpr std::array<size_t, 7> kPackedWidths{0, 4, 5, 6, 7, 8, 16};
constexpr size_t kFlatFullWidth = 65;

int32_t sign_extended(uint32_t value, size_t bits) {
  return bits == 0 ? 0 : static_cast<int32_t>(value << (32 - bits)) >> (32 - bits);
}

// The rounded mean of the neighbours that are known already: up to one before and three above.
uint32_t predicted_pixel(const PackedLayout& layout, std::span<const uint32_t> pixels, size_t at) {
  if (at == 0) return 0;
  if (layout.is_flat || at < layout.width || layout.width == 1) return pixels[at - 1];
  const size_t x = at % layout.width, above = at - layout.width;
  const bool is_inside = x > 0 && x + 1 < layout.width;
  uint32_t sum = pixels[above] + pixels[x == 0 ? above + 1 : at - 1];
  if (is_inside) sum += pixels[above - 1] + pixels[above + 1];
  const int shift = is_inside ? 2 : 1;
  return static_cast<uint32_t>((int64_t{sign_extended(sum, layout.element_bits)} + shift) >> shift);
}

}  // namespace

bool decode_packed(const PackedLayout& layout, ByteSpan bytes, std::span<uint32_t> pixels) {
  size_t position = 8 * kPackedHeaderBytes;
  // Bits are taken from the low end of each byte. Only the low 32 of a wider field count.
  const auto take = [&](size_t bits) {
    std::array<uint8_t, 8> word{};
    const ByteSpan rest = bytes.subspan(std::min(position / 8, bytes.size()));
    std::ranges::copy(rest.first(std::min(rest.size(), word.size())), word.begin());
    const uint64_t value = number_at<uint64_t>(word, 0) >> position % 8;
    position += bits;
    return static_cast<uint32_t>(value & ((uint64_t{1} << std::min<size_t>(bits, 32)) - 1));
  };
  for (size_t at = 0; at < pixels.size() && position <= 8 * bytes.size();) {
    const size_t end = std::min(at + (size_t{1} << take(3)), pixels.size());
    const uint32_t code = take(layout.is_version_2 ? 4 : 3);
    size_t bits = layout.is_flat ? kFlatFullWidth : layout.element_bits;
    if (layout.is_version_2 && code < 15) bits = code == 0 ? 0 : code + 2;
    if (!layout.is_version_2 && code < kPackedWidths.size()) bits = kPackedWidths[code];
    for (; at < end; ++at) {
      pixels[at] = predicted_pixel(layout, pixels, at) +
                   static_cast<uint32_t>(sign_extended(take(bits), std::min<size_t>(bits, 32)));
    }
  }
  return position <= 8 * bytes.size();
}

}  // namespace harker
