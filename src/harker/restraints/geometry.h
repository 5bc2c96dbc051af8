// Internal coordinates and their derivatives by the positions of their atoms.
#pragma once

#include <algorithm>

#include "harker/core/vector.h"

namespace harker {

template <size_t N>
struct InternalCoordinate {
  double value = 0;
  std::array<Vec3, N> slopes{};
};

/// Atoms nearer than this, in angstroms, or as nearly in line, give a coordinate no direction.
inline constexpr double kDegenerate = 1e-6;

inline InternalCoordinate<2> distance_of(const Vec3& a, const Vec3& b) {
  const double length = (a - b).length();
  const Vec3 along = length > kDegenerate ? (a - b) / length : kUnitVectors[0];
  return {length, {along, -along}};
}

/// The angle at b, in radians.
inline InternalCoordinate<3> angle_of(const Vec3& a, const Vec3& b, const Vec3& c) {
  const Vec3 u = a - b, v = c - b, normal = u.cross(v);
  const double area = normal.length(), value = std::atan2(area, u.dot(v));
  if (area < kDegenerate) return {value};
  const Vec3 by_a = u.cross(normal) / (area * u.length_squared());
  const Vec3 by_c = normal.cross(v) / (area * v.length_squared());
  return {value, {by_a, -(by_a + by_c), by_c}};
}

/// The torsion angle about b-c, in radians and with IUPAC's sign. The derivatives are those of
/// Blondel and Karplus (1996), J. Comput. Chem. 17, 1132.
inline InternalCoordinate<4> torsion_of(const Vec3& a, const Vec3& b, const Vec3& c,
                                        const Vec3& d) {
  const Vec3 f = a - b, g = b - c, h = d - c, p = f.cross(g), q = h.cross(g);
  const double p2 = p.length_squared(), q2 = q.length_squared(), length = g.length();
  if (p2 < kDegenerate || q2 < kDegenerate) return {};
  const Vec3 by_a = p * (-length / p2), by_d = q * (length / q2);
  const Vec3 shared = (by_a * f.dot(g) + by_d * h.dot(g)) / square(length);
  return {std::atan2(q.cross(p).dot(g) / length, p.dot(q)),
          {by_a, -by_a - shared, shared - by_d, by_d}};
}

/// The volume (a - centre) . ((b - centre) x (c - centre)).
inline InternalCoordinate<4> chiral_volume_of(const Vec3& centre, const Vec3& a, const Vec3& b,
                                              const Vec3& c) {
  const Vec3 u = a - centre, v = b - centre, w = c - centre;
  const Vec3 by_a = v.cross(w), by_b = w.cross(u), by_c = u.cross(v);
  return {u.dot(by_a), {-(by_a + by_b + by_c), by_a, by_b, by_c}};
}

/// The point d with this distance from c, angle b-c-d and torsion a-b-c-d, in radians.
inline Vec3 placed_after(const Vec3& a, const Vec3& b, const Vec3& c, double length, double angle,
                         double torsion) {
  const Vec3 along = distance_of(c, b).slopes[0], normal = (b - a).cross(along);
  const Vec3 up = normal.length() > kDegenerate ? normal.unit() : perpendicular(along);
  const Vec3 out = up.cross(along) * std::cos(torsion) + up * std::sin(torsion);
  return c + (out * std::sin(angle) - along * std::cos(angle)) * length;
}

}  // namespace harker
