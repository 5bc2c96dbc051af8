#include "harker/predict/rocking_curve.h"

#include <algorithm>

#include "harker/core/statistics.h"

namespace harker {

RockingCurve::RockingCurve(double mosaic_spread, double point_size, const Shape& shape)
    : mosaicity_(mosaic_spread),
      point_size_(point_size),
      tails_(kStepsPerWidth * kTableWidths + 2) {
  // Fitting a curve makes hundreds, so the Gaussians are tabulated once.
  static const auto kComponents = [&] {
    std::vector<std::array<CurveTail, kComponentWidths.size()>> components(tails_.size());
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
      tails_[i].fraction += shape[k] * kComponents[i][k].fraction;
      tails_[i].moment += shape[k] * kComponents[i][k].moment;
    }
  }
}

double RockingCurve::half_range(double fraction_outside) const {
  const auto first = std::ranges::find_if(
      tails_, [&](const CurveTail& tail) { return 2 * tail.fraction <= fraction_outside; });
  return static_cast<double>(first - tails_.begin()) / kStepsPerWidth;
}

}  // namespace harker
