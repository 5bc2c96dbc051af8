// Where hexagonal ice diffracts. Cubic ice's rings are among these.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "harker/crystal/miller.h"

namespace harker {

/// The rings' 1/d, in 1/A and ascending, from the cell at 100 K (Röttger et al. 1994, Acta Cryst.
/// B50, 644).
inline const std::array<double, 18>& ice_rings() {
  static const auto kRings = [] {
    constexpr double kA = 4.498, kC = 7.322;
    // clang-format off
    constexpr auto kReflections = std::to_array<Miller>({
        {1, 0, 0}, {0, 0, 2}, {1, 0, 1}, {1, 0, 2}, {1, 1, 0}, {1, 0, 3},
        {2, 0, 0}, {1, 1, 2}, {2, 0, 1}, {2, 0, 2}, {2, 0, 3}, {2, 1, 0},
        {2, 1, 1}, {1, 0, 5}, {2, 1, 2}, {3, 0, 0}, {2, 1, 3}, {3, 0, 2},
    });
    // clang-format on
    std::array<double, 18> rings{};
    std::ranges::transform(kReflections, rings.begin(), [](const Miller& m) {
      return std::sqrt(4 * (m.h * m.h + m.h * m.k + m.k * m.k) / (3 * kA * kA) + square(m.l / kC));
    });
    return rings;
  }();
  return kRings;
}

/// The index in ice_rings() of the ring on which s = 1/d lies, or -1.
inline int ice_ring_at(double s) {
  // The ring's own half-width in 1/A, and the relative error of the detector distance.
  constexpr double kHalfWidth = 0.002, kDistanceError = 0.005;
  const auto& rings = ice_rings();
  const auto* nearest =
      std::ranges::min_element(rings, {}, [&](double ring) { return std::abs(ring - s); });
  const bool is_on_ring = std::abs(*nearest - s) < kHalfWidth + kDistanceError * s;
  return is_on_ring ? static_cast<int>(nearest - rings.begin()) : -1;
}

}  // namespace harker
