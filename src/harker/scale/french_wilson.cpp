#include "harker/scale/french_wilson.h"

#include <algorithm>
#include <array>

#include "harker/core/vector.h"

namespace harker {
namespace {

// With u = F / sqrt(sigma) and h = I / sigma - sigma / <I>, the posterior is u exp(-(u^2 - h)^2/2).
// A centric reflection has 2 <I> for <I>, and no factor u. The moments of u are tabulated in h.
constexpr double kTableReach = 25;
constexpr int kStepsPerUnit = 10;
constexpr int kEntries = 2 * static_cast<int>(kTableReach) * kStepsPerUnit + 2;

Measured moments(double h, bool centric) {
  constexpr int kPoints = 120;
  const double from = std::sqrt(std::max(h - 6, 0.0));
  const double to = std::sqrt(h > 0 ? h + 6 : h + std::sqrt(h * h + 36));
  double total = 0, first = 0, second = 0;
  for (int i = 0; i < kPoints; ++i) {
    const double u = from + (to - from) * (i + 0.5) / kPoints;
    const double density =
        (centric ? 1 : u) * std::exp(-(square(u * u - h) - square(std::min(h, 0.0))) / 2);
    total += density;
    first += density * u;
    second += density * u * u;
  }
  return {first / total, std::sqrt(second / total - square(first / total))};
}

}  // namespace

Measured posterior_amplitude(const Measured& intensity, double expected, bool centric) {
  static const auto kTable = [] {
    std::array<std::array<Measured, kEntries>, 2> table;
    for (int i = 0; i < 2 * kEntries; ++i) {
      table[i % 2][i / 2] = moments((i >> 1) / (1.0 * kStepsPerUnit) - kTableReach, i % 2 == 1);
    }
    return table;
  }();
  if (!(intensity.sigma > 0)) return {};
  const double h =
      intensity.value / intensity.sigma - intensity.sigma / expected / (centric ? 2 : 1);
  const double unit = std::sqrt(intensity.sigma);
  if (h >= kTableReach) return {unit * std::sqrt(h), unit / (2 * std::sqrt(h))};
  // Below the table the posterior of the intensity keeps its shape, and shrinks as 1 / |h|.
  const double shrink = std::sqrt(kTableReach / std::max(-h, kTableReach));
  const double position = (std::max(h, -kTableReach) + kTableReach) * kStepsPerUnit;
  const auto i = static_cast<size_t>(position);
  const double t = position - static_cast<double>(i);
  const auto& row = kTable[centric ? 1 : 0];
  return {unit * shrink * std::lerp(row[i].value, row[i + 1].value, t),
          unit * shrink * std::lerp(row[i].sigma, row[i + 1].sigma, t)};
}

}  // namespace harker
