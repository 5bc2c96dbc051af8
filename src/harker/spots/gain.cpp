#include "harker/spots/gain.h"

#include <algorithm>

#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr int kNoiseTile = 12;  // pixels on a side
constexpr double kMaxTilesPerFrame = 2000;
// The variance is from differences between pixels this far apart. That is too near to see the
// background's slope, and too far for the point spread of one photon to reach both.
constexpr int kLag = 3;
// A tile with fewer pixels above the pedestal has too few photons for a variance.
constexpr int kMinLitPixels = 10;

template <class Pixel>
std::optional<TileNoise> noise_of(const Pixel* pixels, const PixelMask& mask, const Panel& panel,
                                  size_t corner) {
  const auto stride = static_cast<size_t>(mask.width());
  double sum = 0, differences = 0;
  int lit = 0;
  for (int y = 0; y < kNoiseTile; ++y) {
    for (int x = 0; x < kNoiseTile; ++x) {
      const size_t at = corner + y * stride + x;
      if (!mask.usable(at) || pixels[at] > trusted_limit<Pixel>(panel)) return std::nullopt;
      const double value = pixels[at];
      sum += value - panel.pedestal;
      lit += static_cast<int>(value > panel.pedestal);
      if (x >= kLag) differences += square(value - pixels[at - kLag]);
      if (y >= kLag) differences += square(value - pixels[at - kLag * stride]);
    }
  }
  if (lit < kMinLitPixels || sum <= 0) return std::nullopt;
  return TileNoise{sum / square(kNoiseTile), differences / (4 * kNoiseTile * (kNoiseTile - kLag))};
}

double median_dispersion(std::span<const TileNoise> tiles, double pedestal) {
  std::vector<double> dispersions(tiles.size());
  std::ranges::transform(tiles, dispersions.begin(),
                         [&](const TileNoise& t) { return t.variance / (t.mean - pedestal); });
  return median(std::move(dispersions));
}

// The mean at which a line through the dim and the bright tiles' variances reaches zero.
double pedestal_of(std::vector<TileNoise>& tiles) {
  // The extrapolation needs many tiles, and a lever arm between the dim and the bright ones.
  constexpr size_t kMinTiles = 500;
  constexpr double kMinVarianceRatio = 1.5;
  // A pedestal under this many counts, or this fraction of the dim tiles, is within its error.
  constexpr double kMinPedestal = 5, kMinFraction = 0.2;
  if (tiles.size() < kMinTiles) return 0;
  std::ranges::stable_sort(tiles, {}, &TileNoise::mean);
  const auto middle_of = [&](size_t first_tenth) {
    const auto some = std::span(tiles).subspan(first_tenth * tiles.size() / 10, tiles.size() / 5);
    const double mean = some[some.size() / 2].mean;
    return TileNoise{mean, mean * median_dispersion(some, 0)};
  };
  const TileNoise dim = middle_of(1), bright = middle_of(7);
  if (!(bright.variance > kMinVarianceRatio * dim.variance)) return 0;
  const double pedestal =
      dim.mean - dim.variance * (bright.mean - dim.mean) / (bright.variance - dim.variance);
  if (pedestal < std::max(kMinFraction * dim.mean, kMinPedestal)) return 0;
  // The pedestal must stay clear below the dimmest tiles.
  return std::floor(std::min(pedestal, 0.9 * tiles[tiles.size() / 20].mean));
}

}  // namespace

std::optional<DetectorResponse> estimate_response(std::vector<TileNoise> tiles,
                                                  bool with_pedestal) {
  const double pedestal = with_pedestal ? pedestal_of(tiles) : 0;
  const double gain = median_dispersion(tiles, pedestal);
  return gain > 0 ? std::optional(DetectorResponse{gain, pedestal}) : std::nullopt;
}

std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel) {
  std::vector<TileNoise> tiles;
  const Rectangle area = panel.in_frame();
  const int step =
      std::max(kNoiseTile,
               static_cast<int>(std::sqrt(static_cast<double>(mask.size()) / kMaxTilesPerFrame)));
  for (int y = area.y0; y + kNoiseTile <= area.y1; y += step) {
    for (int x = area.x0; x + kNoiseTile <= area.x1; x += step) {
      const size_t corner = static_cast<size_t>(y) * mask.width() + x;
      const auto value =
          frame.visit([&](const auto* pixels) { return noise_of(pixels, mask, panel, corner); });
      if (value) tiles.push_back(*value);
    }
  }
  return tiles;
}

}  // namespace harker
