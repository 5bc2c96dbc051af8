#include "harker/stills/spot_size.h"

#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr double kLeastSignalToNoise = 6;
// A point that may lie anywhere in a pixel shows this much, as a rule.
constexpr double kLeastVariance = 0.2;

}  // namespace

Bearing::Bearing(const Panel& panel, const Pixels& at, const Vec3& s0) {
  const Vec3 position = panel.position({at.x * panel.pixel_size.x, at.y * panel.pixel_size.y});
  const Vec3 round = s0.cross(position), outward = round.cross(panel.fast.cross(panel.slow));
  if (!(outward.length_squared() > 0)) return;
  const double length = std::hypot(outward.dot(panel.fast), outward.dot(panel.slow));
  x = outward.dot(panel.fast) / length;
  y = outward.dot(panel.slow) / length;
  tangent2 = std::fmin(round.length_squared() / square(s0.dot(position)), 4);
}

std::optional<SizeSample> SizeSample::of(const StillSpot& spot, const Panel& panel,
                                         const Vec3& s0) {
  if (spot.intensity < kLeastSignalToNoise * spot.sigma || !(spot.xx + spot.yy > 0)) {
    return std::nullopt;
  }
  const Bearing b(panel, spot.centroid(), s0);
  const double outward = b.x * b.x * spot.xx + 2 * b.x * b.y * spot.xy + b.y * b.y * spot.yy;
  return SizeSample{b.tangent2, {outward, spot.xx + spot.yy - outward}};
}

// A line through the medians of the inner half and of the outer fifth.
SpotSize fit_spot_size(std::vector<SizeSample> samples) {
  SpotSize size;
  if (samples.size() < 5) return size;
  std::ranges::stable_sort(samples, {}, &SizeSample::tangent2);
  const auto inner = std::span(samples).first(samples.size() / 2);
  const auto outer = std::span(samples).last(samples.size() / 5);
  const double near = inner[inner.size() / 2].tangent2, far = outer[outer.size() / 2].tangent2;
  for (size_t i = 0; i < 2; ++i) {
    const auto middle = [&](std::span<const SizeSample> some) {
      std::vector<double> values(some.size());
      std::ranges::transform(some, values.begin(), [&](const auto& s) { return s.variances[i]; });
      return median(std::move(values));
    };
    if (outer.size() >= 20 && far > 1.5 * near) {
      size.slopes[i] = std::max((middle(outer) - middle(inner)) / (far - near), 0.0);
    }
    size.constants[i] = std::max(middle(inner) - size.slopes[i] * near, kLeastVariance);
  }
  return size;
}

}  // namespace harker
