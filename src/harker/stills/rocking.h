// How far from the Ewald sphere a still's reciprocal lattice point may lie and yet diffract.
#pragma once

#include <algorithm>

#include "harker/core/vector.h"

namespace harker {

/// A point is a Gaussian cloud: a ball for the domains' size, a disc across its vector for the
/// mosaic spread, and a rod along it for the spread of wavelengths and cells.
struct Rocking {
  /// Standard deviations: in 1/A, in radians, and as a fraction.
  double size = 2e-4, mosaicity = 1e-3, bandwidth = 0;

  /// What each of the three, if it were 1, would add to the variance of the offset from a sphere of
  /// radius k, at this 1/d^2.
  static Vec3 levers(double s2, double k) {
    const double sine2 = std::min(s2 / (4 * k * k), 1.0);
    return {1, s2 * (1 - sine2), s2 * sine2};
  }
  Vec3 squares() const { return {square(size), square(mosaicity), square(bandwidth)}; }
  double variance(double s2, double k) const { return levers(s2, k).dot(squares()); }
  Rocking widened(double factor) const {
    return {size * factor, mosaicity * factor, bandwidth * factor};
  }
};

/// Where a point's cloud meets the sphere.
struct Passage {
  /// Outside the sphere is positive. The width is the cloud's standard deviation that way.
  double offset = 0, width = 0;
  /// The sphere's normal there, and the way that the point goes for each unit of offset.
  Vec3 normal, slide;
  /// The mean diffracted wave vector.
  Vec3 s1;

  Passage(const Vec3& r, const Vec3& s0, const Rocking& rocking) {
    const Vec3 end = s0 + r, spread = rocking.squares();
    const double length = end.length();
    normal = end / length;
    offset = length - s0.length();
    slide = normal * (spread.x + spread.y * r.length_squared()) +
            r * ((spread.z - spread.y) * r.dot(normal));
    width = std::sqrt(slide.dot(normal));
    slide = slide / square(width);
    s1 = end - slide * offset;
  }
};

}  // namespace harker
