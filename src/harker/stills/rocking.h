// How far from the Ewald sphere a still's reciprocal lattice point may lie and yet diffract.
#pragma once

#include <algorithm>

#include "harker/core/vector.h"

namespace harker {

/// A reciprocal lattice point is a three-dimensional Gaussian: a ball for the mosaic domains' size,
/// a disc across its vector for the mosaicity, and a rod along it for the spread of wavelengths and
/// cells.
struct Rocking {
  /// The three standard deviations: in 1/A, in radians, and as a fraction.
  double size = 2e-4, mosaicity = 1e-3, bandwidth = 0;

  /// The excitation error's variance is size^2 + (mosaicity s cos(theta))^2 + (bandwidth s
  /// sin(theta))^2. These are the coefficients of the three squares, for s2 = 1/d^2 and k =
  /// 1/wavelength.
  static Vec3 coefficients(double s2, double k) {
    const double sine2 = std::min(s2 / (4 * k * k), 1.0);
    return {1, s2 * (1 - sine2), s2 * sine2};
  }
  Vec3 squares() const { return {square(size), square(mosaicity), square(bandwidth)}; }
  double variance(double s2, double k) const { return coefficients(s2, k).dot(squares()); }
  Rocking widened(double factor) const {
    return {size * factor, mosaicity * factor, bandwidth * factor};
  }
};

/// How a reciprocal lattice point r lies to the Ewald sphere, and the ray that it gives.
struct Excitation {
  /// The excitation error |s0 + r| - |s0|, and its standard deviation, in 1/A.
  double error = 0, sigma = 0;
  /// The sphere's normal at the point.
  Vec3 normal;
  /// The part of the Gaussian that is on the sphere is centred at r - error * ray_shift.
  Vec3 ray_shift;
  /// The mean diffracted wave vector.
  Vec3 s1;

  Excitation(const Vec3& r, const Vec3& s0, const Rocking& rocking) {
    const Vec3 end = s0 + r, variances = rocking.squares();
    const double length = end.length();
    normal = end / length;
    error = length - s0.length();
    ray_shift = normal * (variances.x + variances.y * r.length_squared()) +
                r * ((variances.z - variances.y) * r.dot(normal));
    sigma = std::sqrt(ray_shift.dot(normal));
    ray_shift = ray_shift / square(sigma);
    s1 = end - ray_shift * error;
  }
};

}  // namespace harker
