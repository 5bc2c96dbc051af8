#include "harker/model/rice.h"

#include <array>
#include <cmath>

#include "harker/core/vector.h"

namespace harker {
namespace {

constexpr int kTableEnd = 32, kStepsPerUnit = 16;

struct Curve {
  double value, slope;
};

// Tables of ln I0(x) for acentric reflections and 2 ln cosh(x / 2) for centric ones, with slopes.
using Table = std::array<std::array<Curve, kTableEnd * kStepsPerUnit + 1>, 2>;

Table make_table() {
  Table table;
  for (size_t i = 0; i < table[0].size(); ++i) {
    const double x = static_cast<double>(i) / kStepsPerUnit, i0 = std::cyl_bessel_i(0, x);
    table[0][i] = {std::log(i0), std::cyl_bessel_i(1, x) / i0};
    table[1][i] = {2 * std::log(std::cosh(x / 2)), std::tanh(x / 2)};
  }
  return table;
}

Curve phase_integral(double x, bool is_centric) {
  static const Table kTable = make_table();
  if (!(x < kTableEnd)) {
    if (is_centric) return {x - 2 * std::numbers::ln2, 1};
    return {x - std::log(2 * kPi * x) / 2 + 1 / (8 * x), 1 - 1 / (2 * x) - 1 / (8 * x * x)};
  }
  const auto i = static_cast<size_t>(x * kStepsPerUnit);
  const double t = x * kStepsPerUnit - static_cast<double>(i);
  const Curve &low = kTable[is_centric ? 1 : 0][i], &high = kTable[is_centric ? 1 : 0][i + 1];
  const double slope = low.slope + t * (high.slope - low.slope);
  return {low.value + (low.slope + slope) * t / (2 * kStepsPerUnit), slope};
}

}  // namespace

Rice::Rice(double observed, double calculated, double variance, bool is_centric) {
  const double weight = is_centric ? 0.5 : 1, inverse = 1 / variance;
  const double x = 2 * observed * calculated * inverse;
  const double exponent = (square(observed) + square(calculated)) * inverse;
  const Curve integral = phase_integral(x, is_centric);
  gain = weight * (integral.value - exponent - std::log(variance) + square(observed));
  fom = integral.slope;
  by_calculated = weight * 2 * (fom * observed - calculated) * inverse;
  by_variance = weight * (exponent - fom * x - 1) * inverse;
}

EffectiveIntensity effective_intensity(const Measured& amplitude, double expected,
                                       bool is_centric) {
  const auto [f, sigma] = amplitude;
  const double mean = (square(f) + square(sigma)) / expected;
  const double variance = (4 * square(f * sigma) + 2 * square(square(sigma))) /
                          square(expected * (is_centric ? std::numbers::sqrt2 : 1));
  const double noise = mean - std::sqrt(std::max(square(mean) - variance, 0.0));
  return {(mean - noise) / (1 - noise), noise};
}

}  // namespace harker
