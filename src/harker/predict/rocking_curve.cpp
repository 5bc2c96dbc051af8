#include "harker/predict/rocking_curve.h"

#include <algorithm>

#include "harker/core/statistics.h"

namespace harker {
namespace {

// Straight lines between these steps are within 3e-6 of a unit Gaussian's integral.
constexpr int kStepsPerWidth = 128;
constexpr int kTableWidths = 16;

}  // namespace

RockingCurve::RockingCurve(double mosaic_spread, double point_size, const Shape& shape)
    : mosaicity_(mosaic_spread),
      point_size_(point_size),
      tails_(kStepsPerWidth * kTableWidths + 2) {
  // Fitting a curve makes hundreds, so the Gaussians are tabulated once.
  static const auto kComponents = [&] {
    std::vector<std::array<Tail, kComponentWidths.size()>> components(tails_.size());
    for (size_t i = 0; i + 2 < components.size(); ++i) {
      for (size_t k = 0; k < kComponentWidths.size(); ++k) {
        const double width = kComponentWidths[k];
        const double z = static_cast<double>(i) / kStepsPerWidth / width;
        components[i][k] = {normal_cdf(-z), width * std::exp(-z * z / 2) / std::sqrt(2 * kPi)};
      }
    }
    return components;
  }();
  for (size_t i = 0; i < tails_.size(); ++i) {
    for (size_t k = 0; k < shape.size(); ++k) {
      tails_[i].share += shape[k] * kComponents[i][k].share;
      tails_[i].moment += shape[k] * kComponents[i][k].moment;
    }
  }
}

RockingCurve::Tail RockingCurve::beyond(double offset) const {
  const double position = std::min(std::abs(offset), 1.0 * kTableWidths) * kStepsPerWidth;
  const auto i = static_cast<size_t>(position);
  const double t = position - static_cast<double>(i);
  const double share = tails_[i].share + t * (tails_[i + 1].share - tails_[i].share);
  const double moment = tails_[i].moment + t * (tails_[i + 1].moment - tails_[i].moment);
  return {offset < 0 ? 1 - share : share, moment};
}

RockingCurve::Slice RockingCurve::slice(double from, double to) const {
  const Tail lower = beyond(from);
  const Tail upper = beyond(to);
  const double share = lower.share - upper.share;
  const double centroid = share > 1e-12 ? (lower.moment - upper.moment) / share : 0;
  return {share, std::clamp(centroid, from, to)};
}

double RockingCurve::reach(double share_outside) const {
  const auto first = std::ranges::find_if(
      tails_, [&](const Tail& tail) { return 2 * tail.share <= share_outside; });
  return static_cast<double>(first - tails_.begin()) / kStepsPerWidth;
}

}  // namespace harker
