#include "harker/view/binned_pixels.h"

#include <gtest/gtest.h>

#include "support/models.h"

namespace harker::test {
namespace {

uint32_t bin_by_brute_force(const Frame& frame, const PixelMask& mask, const Rectangle& square) {
  std::optional<uint32_t> highest;
  for (int y = square.y0; y < square.y1; ++y) {
    for (int at = y * frame.width() + square.x0; at < y * frame.width() + square.x1; ++at) {
      if (mask.usable(at)) highest = std::max(highest.value_or(0), frame[at]);
    }
  }
  return !highest ? kBinMasked : (*highest > 900 ? kBinUntrusted : *highest);
}

TEST(BinnedPixels, AreEachSquaresHighestUsableValue) {
  for (const bool is_wide : {false, true}) {
    Frame frame;
    const auto paint = [](int, int, int, Random& r) {
      return r.uniform() < 0.02 ? UINT32_MAX : r.poisson(9);
    };
    PaintedFrames(50, 40, paint, is_wide).read(1, frame);
    PixelMask mask(50, 40);
    mask.exclude(Rectangle{10, 0, 19, 40});
    const Rectangle area{2, 3, 49, 40};
    for (const int bin : {1, 4}) {
      const std::vector<uint32_t> bins =
          binned_pixels(frame, mask, {.trusted_max = 900}, area, bin);
      auto next = bins.begin();
      for (int y = area.y0; y < area.y1; y += bin) {
        for (int x = area.x0; x < area.x1; x += bin, ++next) {
          const uint32_t found = *next >= kBinUntrusted ? std::bit_floor(*next) : *next;
          ASSERT_EQ(found, bin_by_brute_force(frame, mask,
                                              Rectangle{x, y, x + bin, y + bin}.within(area)));
        }
      }
      EXPECT_EQ(next, bins.end());
    }
  }
}

}  // namespace
}  // namespace harker::test
