#pragma once

#include "harker/stills/still.h"

namespace harker {

/// The radial and tangential variances of a spot's counts, in square pixels. Each is constant +
/// slope * tan^2(2 theta).
struct SpotSize {
  std::array<double, 2> constants{1, 1}, slopes{};

  std::array<double, 2> at(double tan_squared) const {
    return {constants[0] + slopes[0] * tan_squared, constants[1] + slopes[1] * tan_squared};
  }
};

/// The direction away from the beam at a position on a panel, and tan^2(2 theta) there.
struct RadialDirection {
  RadialDirection(const Panel& panel, const Pixels& at, const Vec3& s0);

  /// The unit vector, along the panel's axes.
  double x = 1, y = 0;
  double tan_squared = 0;
};

/// The measured variances of one spot.
struct SizeSample {
  double tan_squared = 0;
  std::array<double, 2> variances{};

  /// Empty for a spot too weak to show them.
  static std::optional<SizeSample> of(const StillSpot& spot, const Panel& panel, const Vec3& s0);
};

SpotSize fit_spot_size(std::vector<SizeSample> samples);

}  // namespace harker
