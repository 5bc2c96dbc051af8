#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "harker/core/vector.h"

namespace harker {

/// Uniform quadratic B-splines over a range: a smooth function is a weighted sum of three
/// neighbouring coefficients. With no intervals it is a constant.
class SplineBasis {
 public:
  /// The function's value is the sum over k < count of value[k] * coefficient[first + k].
  struct Weights {
    int first = 0;
    int count = 1;
    std::array<double, 3> value{1, 0, 0};
  };

  SplineBasis() = default;
  SplineBasis(double start, double end, int intervals)
      : start_(start), per_unit_(intervals / (end - start)), intervals_(intervals) {}

  int size() const { return intervals_ > 0 ? intervals_ + 2 : 1; }

  /// Outside the range the function keeps its value at the nearer end.
  Weights at(double x) const {
    if (intervals_ == 0) return {};
    const double position = std::clamp((x - start_) * per_unit_, 0.0, 1.0 * intervals_);
    const int first = std::min(static_cast<int>(position), intervals_ - 1);
    const double t = position - first;
    return {first, 3, {square(1 - t) / 2, 0.5 + t * (1 - t), t * t / 2}};
  }

  double value_at(double x, std::span<const double> coefficients) const {
    const Weights w = at(x);
    double sum = 0;
    for (int k = 0; k < w.count; ++k) sum += w.value[k] * coefficients[w.first + k];
    return sum;
  }

 private:
  double start_ = 0;
  double per_unit_ = 0;
  int intervals_ = 0;
};

}  // namespace harker
