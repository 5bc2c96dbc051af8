// Where hexagonal ice diffracts. Cubic ice's rings are among these.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "harker/crystal/miller.h"

namespace harker {

/// In 1/A, ascending, from the cell at 100 K (Röttger et al. 1994, Acta Cryst. B50, 644).
inline const std::array<double, 18>& ice_rings() {
  static const auto kRings = [] {
    constexpr double kA = 4.498, kC = 7.322;
    constexpr std::array<Miller, 18> kStrong{{{1, 0, 0},
                                              {0, 0, 2},
                                              {1, 0, 1},
                                              {1, 0, 2},
                                              {1, 1, 0},
                                              {1, 0, 3},
                                              {2, 0, 0},
                                              {1, 1, 2},
                                              {2, 0, 1},
                                              {2, 0, 2},
                                              {2, 0, 3},
                                              {2, 1, 0},
                                              {2, 1, 1},
                                              {1, 0, 5},
                                              {2, 1, 2},
                                              {3, 0, 0},
                                              {2, 1, 3},
                                              {3, 0, 2}}};
    std::array<double, 18> rings{};
    std::ranges::transform(kStrong, rings.begin(), [](const Miller& m) {
      return std::sqrt(4 * (m.h * m.h + m.h * m.k + m.k * m.k) / (3 * kA * kA) + square(m.l / kC));
    });
    return rings;
  }();
  return kRings;
}

/// The place in ice_rings() of the ring that 1/d lies on, or -1. It allows for the ring's own
/// width, and for a detector distance that is 0.5% off.
inline int ice_ring_at(double s) {
  const auto& rings = ice_rings();
  const auto* nearest =
      std::ranges::min_element(rings, {}, [&](double ring) { return std::abs(ring - s); });
  return std::abs(*nearest - s) < 0.002 + 0.005 * s ? static_cast<int>(nearest - rings.begin())
                                                    : -1;
}

}  // namespace harker
