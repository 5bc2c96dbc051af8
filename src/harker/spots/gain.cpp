#include "harker/spots/gain.h"

#include <optional>

namespace harker {
namespace {

constexpr int kTile = 12;
// Differences over a short way are blind to the background's slope, and at this lag a quantum
// that spreads over neighbouring pixels no longer shows in both.
constexpr int kLag = 3;

template <class Pixel>
std::optional<double> dispersion(const Pixel* pixels, const PixelMask& mask, const Panel& panel,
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
  return differences / (4 * kTile * (kTile - kLag)) / (sum / square(kTile));
}

}  // namespace

std::vector<double> tile_dispersions(const Frame& frame, const PixelMask& mask,
                                     const Panel& panel) {
  std::vector<double> dispersions;
  const Rectangle area = panel.in_frame();
  for (int y = area.y0; y + kTile <= area.y1; y += kTile) {
    for (int x = area.x0; x + kTile <= area.x1; x += kTile) {
      const size_t corner = static_cast<size_t>(y) * mask.width() + x;
      const auto value =
          frame.visit([&](const auto* pixels) { return dispersion(pixels, mask, panel, corner); });
      if (value) dispersions.push_back(*value);
    }
  }
  return dispersions;
}

}  // namespace harker
