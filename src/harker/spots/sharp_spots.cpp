#include "harker/spots/sharp_spots.h"

#include <map>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Small spots matter if there is one for every five of the stronger half of the others.
constexpr double kMinSharpFraction = 0.2;
// Noise lights the pixels around a peak by this many standard deviations once in 30,000.
constexpr double kLitSigmas = 4;
// The background comes from the pixels this far from the peak, and nearer than the second.
constexpr int kInnerReach = 2, kOuterReach = 4;

template <class Pixel>
bool has_lit_neighbours(const Spot& spot, const Panel& panel, const Pixel* pixels,
                        const PixelMask& mask) {
  const auto top = std::ranges::max(spot.pixels, {}, [](const auto& pixel) { return pixel.value; });
  const Rectangle peak{top.x, top.y, top.x + 1, top.y + 1};
  std::vector<double> near, far;
  for_each_pixel(peak.grown(kOuterReach), panel, mask.width(), [&](int x, int y, size_t at) {
    if (!mask.usable(at) || pixels[at] > trusted_limit<Pixel>(panel) || peak.contains(x, y)) return;
    const double counts = (pixels[at] - panel.pedestal) / panel.gain;
    if (peak.grown(1).contains(x, y)) near.push_back(counts);
    if (!peak.grown(kInnerReach).contains(x, y)) far.push_back(counts);
  });
  if (near.empty() || far.empty()) return false;
  const double level = std::max(mean_of(far), 0.0);
  const double variance =
      (level + 1) * (1 / static_cast<double>(near.size()) + 1 / static_cast<double>(far.size()));
  return mean_of(near) - level > kLitSigmas * std::sqrt(variance);
}

}  // namespace

void sift_sharp_spots(const Experiment& experiment, const SweepFrames& frames,
                      const PixelMask& mask, size_t min_pixels, std::vector<Spot>& spots) {
  const auto is_small = [&](const Spot& spot) { return spot.pixels.size() < min_pixels; };
  const auto small = static_cast<size_t>(std::ranges::count_if(spots, is_small));
  if (small == 0) return;
  const double typical = median_of(
      spots, [&](const Spot& spot) { return is_small(spot) ? kNotMeasured : spot.intensity; });
  const auto strong = std::ranges::count_if(
      spots, [&](const Spot& spot) { return is_small(spot) && !(spot.intensity < typical); });
  if (static_cast<double>(strong) >
      kMinSharpFraction * static_cast<double>(spots.size() - small) / 2) {
    std::map<int, std::vector<Spot*>> by_frame;
    for (Spot& spot : spots) {
      if (is_small(spot)) by_frame[static_cast<int>(spot.z) + 1].push_back(&spot);
    }
    const std::vector<std::pair<int, std::vector<Spot*>>> work(by_frame.begin(), by_frame.end());
    WorkspacePool<Frame> pool;
    parallel_for(work.size(), [&](size_t n) {
      const auto frame = pool.borrow();
      const bool is_read = frames.read(work[n].first, *frame);
      for (Spot* spot : work[n].second) {
        const bool is_lit = is_read && frame->visit([&](const auto* pixels) {
          return has_lit_neighbours(*spot, experiment.detector.panels[spot->panel], pixels, mask);
        });
        if (!is_lit) spot->pixels.clear();
      }
    });
    std::erase_if(spots, [](const Spot& spot) { return spot.pixels.empty(); });
  } else {
    std::erase_if(spots, is_small);
  }
}

}  // namespace harker
