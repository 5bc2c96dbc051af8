#include "harker/formats/codecs/pixel_storage.h"

#include <algorithm>
#include <cmath>
#include <cstring>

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
  for (size_t at = 0; is_swapped && at < stored.size(); at += size) {
    std::ranges::reverse(stored.subspan(at, size));
  }
  const int floor = std::max(lowest, may_be_negative() ? -kSignedPedestal : 0);
  const int pedestal = floor < 0 ? kSignedPedestal : 0;
  // The two highest values of a type are markers; of a narrow signed one, the highest and lowest.
  const auto between = [=](int low, int high) {
    return [=, low = std::max(low, floor)](int32_t v) {
      return v >= low && v <= high ? v + pedestal : -1;
    };
  };
  const auto wide = between(INT32_MIN, INT32_MAX - 2 - pedestal);
  if (is_float) {
    // Without a pedestal, noise may take a pixel a little under zero; a marker is -1 or less.
    const float low = floor == 0 ? -1 : static_cast<float>(floor) - 0.5F;
    convert_pixels<float, int32_t>(stored, [=](float v) {
      return v > low && v < 2e9F ? std::max(static_cast<int>(std::lround(v)), floor) + pedestal
                                 : -1;
    });
  } else if (size == 1 && is_signed) {
    convert_pixels<int8_t, uint16_t>(stored, between(INT8_MIN + 1, INT8_MAX - 1));
  } else if (size == 1) {
    convert_pixels<uint8_t, uint16_t>(stored, between(0, UINT8_MAX - 2));
  } else if (size == 2 && is_signed) {
    convert_pixels<int16_t, uint16_t>(stored, between(INT16_MIN + 1, INT16_MAX - 1));
  } else if (size == 2 && floor != 0) {
    convert_pixels<uint16_t, uint16_t>(stored, between(0, UINT16_MAX - 2));
  } else if (floor != 0) {
    convert_pixels<int32_t, int32_t>(stored, wide);
  }
}

bool PixelStorage::decode(std::span<const uint8_t> stored, int width, int height,
                          Frame& frame) const {
  if (stored.size() < size * width * height) return false;
  const std::span<uint8_t> out = prepare(frame, width, height);
  std::ranges::copy(stored.first(out.size()), out.begin());
  finish(out);
  return true;
}

}  // namespace harker
