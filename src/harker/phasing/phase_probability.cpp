#include "harker/phasing/phase_probability.h"

namespace harker {

PhaseProbability::Moments PhaseProbability::moments(const Complex& extra) const {
  const Complex sum = once + extra;
  if (centric != Complex()) {
    const double x = (std::conj(sum) * centric).real(), size = std::abs(x);
    return {size + std::log1p(std::exp(-2 * size)) - std::numbers::ln2 +
                (std::conj(twice) * centric * centric).real(),
            centric * std::tanh(x), centric * centric};
  }
  // Steps of 10 degrees integrate a peak with a sigma of 5 degrees to 1%. A broad one needs fewer.
  constexpr size_t kSteps = 36;
  static const auto kCircle = [] {
    std::array<Complex, kSteps> points;
    for (size_t n = 0; n < kSteps; ++n) {
      points[n] = std::polar(1.0, 2 * kPi * static_cast<double>(n) / kSteps);
    }
    return points;
  }();
  const size_t stride = std::norm(sum) + 16 * std::norm(twice) < 16 ? 3 : 1;
  std::array<double, kSteps> powers{};
  double top = -HUGE_VAL, total = 0;
  for (size_t n = 0; n < kSteps; n += stride) {
    const Complex &first = kCircle[n], &second = kCircle[2 * n % kSteps];
    powers[n] = sum.real() * first.real() + sum.imag() * first.imag() +
                twice.real() * second.real() + twice.imag() * second.imag();
    top = std::max(top, powers[n]);
  }
  Moments result;
  for (size_t n = 0; n < kSteps; n += stride) {
    const double weight = powers[n] < top - 12 ? 0 : std::exp(static_cast<float>(powers[n] - top));
    total += weight;
    result.first += kCircle[n] * weight;
    result.second += kCircle[2 * n % kSteps] * weight;
  }
  return {top + std::log(total * static_cast<double>(stride) / kSteps), result.first / total,
          result.second / total};
}

Complex centric_phase(const UnitCell& crystal, const Vec3& s) {
  for (const Operation& op : crystal.operations()) {
    if ((op.rotation.transposed() * s + s).length_squared() < 1e-10) {
      return std::polar(1.0, kPi * s.dot(op.translation));
    }
  }
  return 0;
}

}  // namespace harker
