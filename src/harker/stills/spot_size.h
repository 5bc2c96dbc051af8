#pragma once

#include <span>

#include "harker/stills/still.h"

namespace harker {

/// The variances of a spot's counts, away from the beam and round it, in square pixels. Each is a
/// constant, plus a slope times the squared tangent of the scattering angle.
struct SpotSize {
  std::array<double, 2> constants{1, 1}, slopes{};

  std::array<double, 2> at(double tangent2) const {
    return {constants[0] + slopes[0] * tangent2, constants[1] + slopes[1] * tangent2};
  }
};

/// How a place on a panel lies to the beam.
struct Bearing {
  Bearing(const Panel& panel, const Pixels& at, const Vec3& s0);

  /// The unit vector away from the beam, along the panel's axes.
  double x = 1, y = 0;
  double tangent2 = 0;
};

/// The measured variances of one spot.
struct SizeSample {
  double tangent2 = 0;
  std::array<double, 2> variances{};

  /// Empty for a spot too weak to show them.
  static std::optional<SizeSample> of(const StillSpot& spot, const Panel& panel, const Vec3& s0);
};

SpotSize fit_spot_size(std::vector<SizeSample> samples);

}  // namespace harker
