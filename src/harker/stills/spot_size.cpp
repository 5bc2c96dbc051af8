#include "harker/stills/spot_size.h"

#include <span>

#include "harker/core/statistics.h"

namespace harker {
namespace {

// The second moments of a weaker spot are mostly noise.
constexpr double kMinIOverSigmaForSize = 6;
// In square pixels. Even a point shows about this variance, since pixels have a size.
constexpr double kMinSpotVariance = 0.2;
// The size is held beyond 2 theta = 63 degrees, since the tangent grows without bound.
constexpr double kMaxTanSquared = 4;
// A slope needs so many outer spots, at a tan^2(2 theta) so many times that of the inner ones.
constexpr size_t kMinOuterSpots = 20;
constexpr double kMinLeverRatio = 1.5;

}  // namespace

RadialDirection::RadialDirection(const Panel& panel, const Pixels& at, const Vec3& s0) {
  const Vec3 position = panel.position({at.x * panel.pixel_size.x, at.y * panel.pixel_size.y});
  const Vec3 tangential = s0.cross(position),
             radial = tangential.cross(panel.fast.cross(panel.slow));
  if (!(radial.length_squared() > 0)) return;
  const double length = std::hypot(radial.dot(panel.fast), radial.dot(panel.slow));
  x = radial.dot(panel.fast) / length;
  y = radial.dot(panel.slow) / length;
  tan_squared = std::fmin(tangential.length_squared() / square(s0.dot(position)), kMaxTanSquared);
}

std::optional<SizeSample> SizeSample::of(const StillSpot& spot, const Panel& panel,
                                         const Vec3& s0) {
  if (spot.intensity < kMinIOverSigmaForSize * spot.sigma || !(spot.xx + spot.yy > 0)) {
    return std::nullopt;
  }
  const RadialDirection b(panel, spot.centroid(), s0);
  const double radial = b.x * b.x * spot.xx + 2 * b.x * b.y * spot.xy + b.y * b.y * spot.yy;
  return SizeSample{b.tan_squared, {radial, spot.xx + spot.yy - radial}};
}

// The fit is a line through the medians of the inner half and of the outer fifth.
SpotSize fit_spot_size(std::vector<SizeSample> samples) {
  SpotSize size;
  if (samples.size() < 5) return size;
  std::ranges::stable_sort(samples, {}, &SizeSample::tan_squared);
  const auto inner = std::span(samples).first(samples.size() / 2);
  const auto outer = std::span(samples).last(samples.size() / 5);
  const double near = inner[inner.size() / 2].tan_squared,
               far = outer[outer.size() / 2].tan_squared;
  for (size_t i = 0; i < 2; ++i) {
    const auto middle = [&](std::span<const SizeSample> some) {
      return median_of(some, [&](const SizeSample& s) { return s.variances[i]; });
    };
    if (outer.size() >= kMinOuterSpots && far > kMinLeverRatio * near) {
      size.slopes[i] = std::max((middle(outer) - middle(inner)) / (far - near), 0.0);
    }
    size.constants[i] = std::max(middle(inner) - size.slopes[i] * near, kMinSpotVariance);
  }
  return size;
}

}  // namespace harker
