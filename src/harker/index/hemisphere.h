// Directions spread evenly over a hemisphere, on a Fibonacci spiral.
#pragma once

#include <cmath>
#include <numbers>

#include "harker/core/vector.h"

namespace harker {

inline Vec3 hemisphere_direction(double i, double count) {
  const double z = (i + 0.5) / count, azimuth = 2 * kPi * std::numbers::phi * i;
  const double radius = std::sqrt(1 - z * z);
  return {radius * std::cos(azimuth), radius * std::sin(azimuth), z};
}

}  // namespace harker
