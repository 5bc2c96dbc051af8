#include "harker/formats/codecs/pixel_storage.h"

#include <cmath>

namespace harker {
namespace {

// Converts in place, from the back, since the new pixels may be wider than those that they
// overwrite.
template <class From, class To, class Convert>
void convert_pixels(std::span<uint8_t> stored, const Convert& to_pixel) {
  uint8_t* const bytes = stored.data();
  for (size_t i = stored.size() / sizeof(From); i-- > 0;) {
    From value{};
    std::memcpy(&value, bytes + i * sizeof(From), sizeof(From));
    const auto pixel = static_cast<To>(to_pixel(value));
    std::memcpy(bytes + i * sizeof(To), &pixel, sizeof(To));
  }
}

}  // namespace

std::span<uint8_t> PixelStorage::prepare(Frame& frame, int width, int height) const {
  void* pixels = size == 4 ? static_cast<void*>(frame.reset<uint32_t>(width, height).data())
                           : frame.reset<uint16_t>(width, height).data();
  return {static_cast<uint8_t*>(pixels), frame.size() * size};
}

void PixelStorage::finish(std::span<uint8_t> stored) const {
  const auto mark = [first = first_marker()](uint32_t v) { return v >= first ? 0xffff : v; };
  if (is_float) {
    // Noise takes a corrected pixel a little under zero; a marker is -1 or less.
    convert_pixels<float, int32_t>(
        stored, [](float v) { return v > -1 && v < 2e9F ? std::lround(std::fmax(v, 0)) : -1; });
  } else if (size == 1) {
    convert_pixels<uint8_t, uint16_t>(stored, mark);
  } else if (size == 2 && is_signed) {
    convert_pixels<uint16_t, uint16_t>(stored, mark);
  }
}

}  // namespace harker
