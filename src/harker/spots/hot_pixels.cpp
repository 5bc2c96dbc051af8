#include "harker/spots/hot_pixels.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Fewer frames cannot tell a hot pixel from a reflection.
constexpr int kMinSummedFrames = 8;
// A hot pixel's sum is at least this many times its maximum, and this many sigmas above the level.
constexpr double kMinHotFrames = 5, kHotSigmas = 8;

struct HotPixelTest {
  double min_frame_fraction;  // the pixel's mean over its maximum
  int reach;                  // of the window that gives the level around it
  double level_quantile;
  double min_ratio;  // of the pixel's sum to that level
};
// Over less rotation than kWideScan a reflection may be on most of the frames, so a hot pixel must
// be steadier, and stand alone.
constexpr double kWideScan = radians(20);
constexpr HotPixelTest kWideTest{0.25, 2, 0.6, 3}, kNarrowTest{0.5, 1, 0.8, 10};

// A quantile of the usable pixels around x, y.
double level_around(int x, int y, const HotPixelTest& test, const Panel& panel,
                    std::span<const uint32_t> summed, const PixelMask& mask) {
  const Rectangle near = Rectangle{x, y, x + 1, y + 1}.grown(test.reach).within(panel.in_frame());
  std::vector<double> values;
  for (int v = near.y0; v < near.y1; ++v) {
    for (int u = near.x0; u < near.x1; ++u) {
      const size_t at = static_cast<size_t>(v) * mask.width() + u;
      if (mask.usable(at) && (u != x || v != y)) values.push_back(summed[at]);
    }
  }
  return quantile(std::move(values), test.level_quantile);
}

// A quick screen that few pixels pass: the pixel is over twice the one three columns away.
bool is_above_its_row(std::span<const uint32_t> row, size_t x, int frames) {
  const uint32_t aside = std::min(row[x >= 3 ? x - 3 : x], row[x + 3 < row.size() ? x + 3 : x]);
  return row[x] > 2 * uint64_t{aside} + frames;
}

}  // namespace

size_t mask_hot_pixels(const Experiment& experiment, std::span<const uint32_t> summed,
                       std::span<const uint32_t> maxima, int frames, PixelMask& mask) {
  if (frames < kMinSummedFrames) return 0;
  const HotPixelTest& test = experiment.scan.span() >= kWideScan ? kWideTest : kNarrowTest;
  const double min_frames = std::max(test.min_frame_fraction * frames, kMinHotFrames);
  size_t count = 0;
  for (const Panel& panel : experiment.detector.panels) {
    const Rectangle area = panel.in_frame();
    const double floor = frames * panel.gain;
    const auto stands_out = [&](double sum, double level) {
      return sum > test.min_ratio * level + kHotSigmas * std::sqrt(panel.gain * level) + floor;
    };
    const auto hot = ordered_collect<size_t>(area.height(), 64, [&](auto& found, size_t row) {
      const int y = area.y0 + static_cast<int>(row);
      const size_t first = static_cast<size_t>(y) * mask.width();
      const auto sums = summed.subspan(first + area.x0, area.width());
      for (int x = area.x0; x < area.x1; ++x) {
        const size_t at = first + x;
        if (!is_above_its_row(sums, x - area.x0, frames) || !mask.usable(at) ||
            summed[at] < min_frames * maxima[at]) {
          continue;
        }
        if (stands_out(summed[at], level_around(x, y, test, panel, summed, mask))) {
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
