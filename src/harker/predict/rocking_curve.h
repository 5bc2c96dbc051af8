#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "harker/experiment/beam.h"

namespace harker {

/// How a reflection's intensity is spread over angle, for one that crosses the sphere squarely.
class RockingCurve {
 public:
  /// The shape is a sum of Gaussians with these widths, in units of width().
  static constexpr std::array kComponentWidths{0.5, 1.0, 2.0, 4.0};
  using Shape = std::array<double, kComponentWidths.size()>;

  struct Slice {
    double share = 0;
    double centroid = 0;
  };

  RockingCurve() : RockingCurve(0) {}
  /// A plain Gaussian unless a shape is given, whose weights sum to 1.
  explicit RockingCurve(double mosaic_spread, double point_size = 0,
                        const Shape& shape = {0, 1, 0, 0});

  /// In radians.
  double mosaicity() const { return mosaicity_; }
  /// In inverse angstroms: small domains blur every lattice point by the same amount.
  double point_size() const { return point_size_; }

  /// In radians. The bandwidth adds (dlambda / lambda) tan(theta) in quadrature.
  double width(double d, const Beam& beam) const {
    const double tan_squared = 1 / std::max(square(2 * d / beam.wavelength) - 1, 1e-6);
    return std::sqrt(square(mosaicity_) + square(point_size_ * d) +
                     square(beam.bandwidth) * tan_squared);
  }
  /// The part between two offsets from the centre; all three are in units of width().
  Slice slice(double from, double to) const;
  /// The offset, in units of width(), outside which this share of the curve lies.
  double reach(double share_outside) const;

 private:
  struct Tail {
    double share = 0, moment = 0;
  };
  Tail beyond(double offset) const;

  double mosaicity_, point_size_;
  std::vector<Tail> tails_;
};

}  // namespace harker
