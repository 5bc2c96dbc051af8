#include "harker/spots/gain.h"

#include <algorithm>

#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr int kTile = 12;
// On one frame.
constexpr double kMostTiles = 2000;
// Differences over a short way are blind to the background's slope, and at this lag a quantum
// that spreads over neighbouring pixels no longer shows in both.
constexpr int kLag = 3;

template <class Pixel>
std::optional<TileNoise> noise_of(const Pixel* pixels, const PixelMask& mask, const Panel& panel,
                                  size_t corner) {
  const auto stride = static_cast<size_t>(mask.width());
  double sum = 0, differences = 0;
  int lit = 0;
  for (int y = 0; y < kTile; ++y) {
    for (int x = 0; x < kTile; ++x) {
      const size_t at = corner + y * stride + x;
      if (!mask.usable(at) || pixels[at] > trusted_limit<Pixel>(panel)) return std::nullopt;
      const double value = pixels[at];
      sum += value - panel.pedestal;
      lit += static_cast<int>(value > panel.pedestal);
      if (x >= kLag) differences += square(value - pixels[at - kLag]);
      if (y >= kLag) differences += square(value - pixels[at - kLag * stride]);
    }
  }
  if (lit < 10 || sum <= 0) return std::nullopt;
  return TileNoise{sum / square(kTile), differences / (4 * kTile * (kTile - kLag))};
}

double median_dispersion(std::span<const TileNoise> tiles, double pedestal) {
  std::vector<double> dispersions(tiles.size());
  std::ranges::transform(tiles, dispersions.begin(),
                         [&](const TileNoise& t) { return t.variance / (t.mean - pedestal); });
  return median(std::move(dispersions));
}

// Where a line through the dim and the bright tiles has no variance left.
double pedestal_of(std::vector<TileNoise>& tiles) {
  if (tiles.size() < 500) return 0;
  std::ranges::stable_sort(tiles, {}, &TileNoise::mean);
  const auto middle_of = [&](size_t first_tenth) {
    const auto some = std::span(tiles).subspan(first_tenth * tiles.size() / 10, tiles.size() / 5);
    const double mean = some[some.size() / 2].mean;
    return TileNoise{mean, mean * median_dispersion(some, 0)};
  };
  const TileNoise dim = middle_of(1), bright = middle_of(7);
  if (!(bright.variance > 1.5 * dim.variance)) return 0;
  const double pedestal =
      dim.mean - dim.variance * (bright.mean - dim.mean) / (bright.variance - dim.variance);
  return pedestal < std::max(0.2 * dim.mean, 5.0)
             ? 0
             : std::floor(std::min(pedestal, 0.9 * tiles[tiles.size() / 20].mean));
}

}  // namespace

std::optional<Response> estimate_response(std::vector<TileNoise> tiles, bool with_pedestal) {
  const double pedestal = with_pedestal ? pedestal_of(tiles) : 0;
  const double gain = median_dispersion(tiles, pedestal);
  return gain > 0 ? std::optional(Response{gain, pedestal}) : std::nullopt;
}

std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel) {
  std::vector<TileNoise> tiles;
  const Rectangle area = panel.in_frame();
  const int step =
      std::max(kTile, static_cast<int>(std::sqrt(static_cast<double>(mask.size()) / kMostTiles)));
  for (int y = area.y0; y + kTile <= area.y1; y += step) {
    for (int x = area.x0; x + kTile <= area.x1; x += step) {
      const size_t corner = static_cast<size_t>(y) * mask.width() + x;
      const auto value =
          frame.visit([&](const auto* pixels) { return noise_of(pixels, mask, panel, corner); });
      if (value) tiles.push_back(*value);
    }
  }
  return tiles;
}

}  // namespace harker
