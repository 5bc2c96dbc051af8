#include "harker/spots/detector_noise.h"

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
// Photons alone never take a pixel under the pedestal. Read noise matters if it takes this fraction
// there, in the dimmer tiles.
constexpr double kMinFractionBelow = 0.01;

template <class Pixel>
std::optional<TileNoise> noise_of(const Pixel* pixels, const PixelMask& mask, const Panel& panel,
                                  size_t corner) {
  const auto stride = static_cast<size_t>(mask.width());
  double sum = 0, differences = 0, below = 0, below_squares = 0;
  int lit = 0;
  for (int y = 0; y < kNoiseTile; ++y) {
    for (int x = 0; x < kNoiseTile; ++x) {
      const size_t at = corner + y * stride + x;
      if (!mask.usable(at) || pixels[at] > trusted_limit<Pixel>(panel)) return std::nullopt;
      const double value = pixels[at];
      sum += value - panel.pedestal;
      lit += static_cast<int>(value > panel.pedestal);
      below += static_cast<int>(value < panel.pedestal);
      below_squares += square(std::min(value - panel.pedestal, 0.0));
      if (x >= kLag) differences += square(value - pixels[at - kLag]);
      if (y >= kLag) differences += square(value - pixels[at - kLag * stride]);
    }
  }
  // A tile of one value is outside the detector's active area.
  if (differences == 0) return std::nullopt;
  return TileNoise{sum / square(kNoiseTile), differences / (4 * kNoiseTile * (kNoiseTile - kLag)),
                   below / square(kNoiseTile), below_squares / std::max(below, 1.0),
                   lit >= kMinLitPixels && sum > 0};
}

double median_dispersion(std::span<const TileNoise> tiles, double pedestal) {
  return median_of(tiles, [&](const TileNoise& t) { return t.variance / (t.mean - pedestal); });
}

// A fifth of the tiles, which are in the order of their means.
std::span<const TileNoise> fifth_from(size_t tenth, std::span<const TileNoise> tiles) {
  return tiles.subspan(tenth * tiles.size() / 10, std::max<size_t>(tiles.size() / 5, 1));
}

TileNoise typical_of(std::span<const TileNoise> tiles) {
  const auto of = [&](double TileNoise::* member) { return median_of(tiles, std::mem_fn(member)); };
  return {of(&TileNoise::mean), of(&TileNoise::variance), of(&TileNoise::below),
          of(&TileNoise::below_variance)};
}

// A line through the variances needs many tiles, and a lever arm between the dim and bright ones.
constexpr size_t kMinTilesForLine = 500;
constexpr double kMinVarianceRatio = 1.5;

// The mean at which a line through the dim and the bright tiles' variances reaches zero; 0 unless
// the tiles show a pedestal clearly.
double pedestal_of(std::span<const TileNoise> tiles) {
  // A pedestal under this many counts, or this fraction of the dim tiles, is within its error.
  constexpr double kMinPedestal = 5, kMinFraction = 0.2;
  if (tiles.size() < kMinTilesForLine) return 0;
  const auto middle_of = [&](size_t tenth) {
    const auto some = fifth_from(tenth, tiles);
    const double mean = some[some.size() / 2].mean;
    return TileNoise{mean, mean * median_dispersion(some, 0)};
  };
  const TileNoise dim = middle_of(1), bright = middle_of(7);
  if (!(bright.variance > kMinVarianceRatio * dim.variance)) return 0;
  const double slope = (bright.variance - dim.variance) / (bright.mean - dim.mean);
  const double pedestal = dim.mean - dim.variance / slope;
  if (pedestal < std::max(kMinFraction * dim.mean, kMinPedestal)) return 0;
  // A CCD's variance curves upwards, and the line must still leave the dimmest tiles their noise.
  const TileNoise dimmest = typical_of(tiles.first(tiles.size() / 10));
  return std::floor(std::max(
      std::min({pedestal, dimmest.mean - dimmest.variance / slope, 0.9 * dimmest.mean}), 0.0));
}

// With read noise the gain is the slope of the variance. On a flat background it is the variance
// less the read noise over the mean, as long as the photons make most of that variance.
std::optional<double> gain_under_read_noise(std::span<const TileNoise> tiles) {
  const TileNoise dim = typical_of(fifth_from(1, tiles)), bright = typical_of(fifth_from(7, tiles));
  if (tiles.size() >= kMinTilesForLine && bright.variance > kMinVarianceRatio * dim.variance &&
      bright.mean - dim.mean > std::sqrt(dim.variance) / 2) {
    return (bright.variance - dim.variance) / (bright.mean - dim.mean);
  }
  const TileNoise all = typical_of(tiles);
  if (all.variance < 2 * all.below_variance || all.mean <= 0) return std::nullopt;
  return (all.variance - all.below_variance) / all.mean;
}

}  // namespace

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

NoiseModel fit_noise(std::vector<TileNoise> tiles, std::optional<double> known_gain,
                     bool may_have_pedestal) {
  if (tiles.empty()) return {};
  std::ranges::stable_sort(tiles, {}, &TileNoise::mean);
  if (const TileNoise dim = typical_of(fifth_from(1, tiles)); dim.below >= kMinFractionBelow) {
    NoiseModel model{known_gain ? known_gain : gain_under_read_noise(tiles)};
    const double gain = model.gain.value_or(1);
    const double zero = median_of(std::span(tiles).first((tiles.size() + 1) / 2),
                                  [&](const TileNoise& t) { return t.mean - t.variance / gain; });
    model.pedestal_change = std::min(zero, 0.0);
    model.read_noise = std::sqrt(dim.below_variance);
    return model;
  }
  if (known_gain) return {known_gain};
  std::erase_if(tiles, [](const TileNoise& tile) { return !tile.is_lit; });
  const double pedestal = may_have_pedestal ? pedestal_of(tiles) : 0;
  const double gain = median_dispersion(tiles, pedestal);
  return gain > 0 ? NoiseModel{gain, pedestal} : NoiseModel();
}

}  // namespace harker
