#include "harker/integrate/overlaps.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Two spots overlap if their centres are within this many standard deviations, at which each has
// over 1% of itself on the other's side. If fewer than this fraction do, leaving out their shared
// pixels loses nothing that matters.
constexpr double kOverlapSigmas = 5, kMinOverlappingFraction = 0.05;
constexpr size_t kFramesForOverlaps = 6;

double overlapping_fraction(const IntegrationInput& input,
                            std::span<const Reflection> reflections) {
  const FrameRange& range = input.experiment.scan.frames;
  const std::vector<size_t> sample = spread_indices(range.count(), kFramesForOverlaps);
  const auto near = ordered_collect<std::pair<size_t, const Prediction*>>(
      reflections.size(), 16384, [&](auto& found, size_t i) {
        const Prediction& p = reflections[i].predicted;
        for (size_t n = 0; n < sample.size(); ++n) {
          const double middle = range.first + static_cast<double>(sample[n]) - 0.5;
          if (std::abs(p.z - middle) < 0.5 + p.sigma_z) found.emplace_back(n, &p);
        }
      });
  const auto row_of = [](const auto& entry) {
    return 1e6 * static_cast<double>(entry.first) + entry.second->impact.pixels.y;
  };
  const auto sorted = sorted_by(near, row_of);
  const double overlapping = ordered_sum(sorted.size(), 512, 0.0, [&](double& sum, size_t i) {
    const Prediction& own = *sorted[i].second;
    const PeakRegion region = input.model.peak_region(own, {});
    const double reach = region.half_y * kOverlapSigmas / region.radius;
    const auto first = std::ranges::lower_bound(sorted, row_of(sorted[i]) - reach, {}, row_of);
    const auto end = std::ranges::upper_bound(sorted, row_of(sorted[i]) + reach, {}, row_of);
    sum += static_cast<double>(std::any_of(first, end, [&](const auto& entry) {
      const Impact& other = entry.second->impact;
      const double x = other.pixels.x - own.impact.pixels.x,
                   y = other.pixels.y - own.impact.pixels.y;
      const auto [ux, uy, vx, vy] = region.whitening;
      return entry.second != &own && other.panel == own.impact.panel &&
             square(ux * x + uy * y) + square(vx * x + vy * y) < square(kOverlapSigmas);
    }));
  });
  return overlapping / std::max(static_cast<double>(sorted.size()), 1.0);
}

}  // namespace

bool overlap_often(const IntegrationInput& input, std::span<const Reflection> reflections) {
  return overlapping_fraction(input, reflections) > kMinOverlappingFraction;
}

}  // namespace harker
