#include "harker/spots/hot_pixels.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr int kLeastFrames = 8;
// Over less rotation than this a reflection may be on most of the frames, so a hot pixel must also
// be steady, and stand alone.
constexpr double kWideScan = radians(20);

// The level that this share of the usable pixels around one lie under.
double level_around(int x, int y, int reach, double share, const Panel& panel,
                    std::span<const uint32_t> summed, const PixelMask& mask) {
  const Rectangle near = Rectangle{x, y, x + 1, y + 1}.grown(reach).within(panel.in_frame());
  std::vector<double> values;
  for (int v = near.y0; v < near.y1; ++v) {
    for (int u = near.x0; u < near.x1; ++u) {
      const size_t at = static_cast<size_t>(v) * mask.width() + u;
      if (mask.usable(at) && (u != x || v != y)) values.push_back(summed[at]);
    }
  }
  return quantile(std::move(values), share);
}

// A quick test, which few pixels pass.
bool is_above_its_row(std::span<const uint32_t> row, size_t x, int frames) {
  const uint32_t aside = std::min(row[x >= 3 ? x - 3 : x], row[x + 3 < row.size() ? x + 3 : x]);
  return row[x] > 2 * uint64_t{aside} + frames;
}

}  // namespace

size_t mask_hot_pixels(const Experiment& experiment, std::span<const uint32_t> summed,
                       std::span<const uint32_t> greatest, int frames, PixelMask& mask) {
  if (frames < kLeastFrames) return 0;
  const bool is_wide = experiment.scan.span() >= kWideScan;
  const double least_frames = std::max((is_wide ? 0.25 : 0.5) * frames, 5.0);
  const int reach = is_wide ? 2 : 1;
  const double share = is_wide ? 0.6 : 0.8;
  size_t count = 0;
  for (const Panel& panel : experiment.detector.panels) {
    const Rectangle area = panel.in_frame();
    const double floor = frames * panel.gain;
    const auto stands_out = [&](double sum, double level) {
      return sum > (is_wide ? 3 : 10) * level + 8 * std::sqrt(panel.gain * level) + floor;
    };
    const auto hot = ordered_collect<size_t>(area.height(), 64, [&](auto& found, size_t row) {
      const int y = area.y0 + static_cast<int>(row);
      const size_t first = static_cast<size_t>(y) * mask.width();
      const auto sums = summed.subspan(first + area.x0, area.width());
      for (int x = area.x0; x < area.x1; ++x) {
        const size_t at = first + x;
        if (!is_above_its_row(sums, x - area.x0, frames) || !mask.usable(at) ||
            summed[at] < least_frames * greatest[at]) {
          continue;
        }
        if (stands_out(summed[at], level_around(x, y, reach, share, panel, summed, mask))) {
          found.push_back(at);
        }
      }
    });
    for (const size_t at : hot) mask.exclude(at);
    count += hot.size();
  }
  return count;
}

}  // namespace harker
