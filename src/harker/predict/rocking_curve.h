#pragma once

#include <array>
#include <vector>

#include "harker/experiment/beam.h"
#include "harker/predict/rocking_math.h"

namespace harker {

/// How a reflection's intensity is spread over the rotation angle, at zeta = 1.
class RockingCurve {
 public:
  /// The shape is a sum of Gaussians with these widths, in units of width().
  static constexpr std::array kComponentWidths{0.5, 1.0, 2.0, 4.0};
  using Shape = std::array<double, kComponentWidths.size()>;

  RockingCurve() : RockingCurve(0) {}
  /// The curve is a plain Gaussian unless a shape is given, whose weights sum to 1.
  explicit RockingCurve(double mosaic_spread, double point_size = 0,
                        const Shape& shape = {0, 1, 0, 0});

  /// The standard deviation of the mosaic spread, in radians.
  double mosaicity() const { return mosaicity_; }
  /// The standard deviation, in 1/A, by which small mosaic domains blur every lattice point.
  double point_size() const { return point_size_; }

  /// The curve's width at this resolution, in radians.
  double width(double d, const Beam& beam) const {
    return rocking_width(mosaicity_, point_size_, d, beam.wavelength, beam.bandwidth);
  }
  /// The part between two offsets from the centre; all three are in units of width().
  CurveSlice slice(double from, double to) const { return slice_between(tails_.data(), from, to); }
  /// The offset, in units of width(), outside which this fraction of the curve lies.
  double half_range(double fraction_outside) const;

  const std::vector<CurveTail>& tails() const { return tails_; }

 private:
  double mosaicity_, point_size_;
  std::vector<CurveTail> tails_;
};

}  // namespace harker
