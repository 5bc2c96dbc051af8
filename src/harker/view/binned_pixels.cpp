#include "harker/view/binned_pixels.h"

#include "harker/core/parallel.h"

namespace harker {
namespace {

// Each column's highest usable value plus 1, or 0 if it has none. Untrusted values are the highest.
template <class Pixel>
void raise_to_row(const Pixel* pixels, const uint8_t* usable, Pixel limit,
                  std::span<Pixel> highest) {
  for (size_t x = 0; x < highest.size(); ++x) {
    const auto value = static_cast<Pixel>(std::min<Pixel>(pixels[x], limit + 1) + 1);
    highest[x] = std::max<Pixel>(highest[x], usable[x] != 0 ? value : 0);
  }
}

}  // namespace

std::vector<uint32_t> binned_pixels(const Frame& frame, const PixelMask& mask, const Panel& panel,
                                    const Rectangle& area, int bin) {
  const size_t columns = (area.width() + bin - 1) / bin, rows = (area.height() + bin - 1) / bin;
  std::vector<uint32_t> bins(columns * rows);
  frame.visit([&]<class Pixel>(const Pixel* pixels) {
    const auto limit = trusted_limit<Pixel>(panel);
    parallel_each(rows, 16, [&](size_t row) {
      std::vector<Pixel> highest(columns * bin);
      const size_t top = area.y0 + row * bin, corner = top * frame.width() + area.x0;
      for (size_t y = top; y < std::min<size_t>(top + bin, area.y1); ++y) {
        const size_t at = corner + (y - top) * frame.width();
        raise_to_row(pixels + at, mask.data() + at, limit, std::span(highest).first(area.width()));
      }
      for (size_t column = 0; column < columns; ++column) {
        const uint32_t most = std::ranges::max(std::span(highest).subspan(column * bin, bin));
        const uint32_t value = bin == 1 ? pixels[corner + column] : std::max(most, 1U) - 1;
        bins[row * columns + column] = std::min(value, kBinUntrusted - 1) |
                                       (most == 0 ? kBinMasked : 0) |
                                       (value > limit ? kBinUntrusted : 0);
      }
    });
  });
  return bins;
}

}  // namespace harker
