// The diffraction condition for a rotating crystal (Kabsch 2010, Acta Cryst. D66, 133).
#pragma once

#include <optional>

#include "harker/core/vector.h"

namespace harker {

/// A reciprocal vector on the Ewald sphere.
struct Crossing {
  double cosine = 1, sine = 0;
  /// In the laboratory, at that angle.
  Vec3 r;

  /// Between -pi and pi.
  double angle() const { return std::atan2(sine, cosine); }
  /// The same turn, nearest to another angle.
  double angle_near(double other) const {
    const double first = angle();
    return first + 2 * kPi * std::rint((other - first) / (2 * kPi));
  }
};

/// Turns r, given at angle zero, about the unit axis until it enters or leaves the sphere.
/// Empty if it lies in the blind region.
inline std::optional<Crossing> cross_sphere(const Vec3& r, const Vec3& axis, const Vec3& s0,
                                            bool entering) {
  // Solves a cos + b sin = c.
  const Vec3 along = axis * r.dot(axis);
  const Vec3 across = r - along;
  const Vec3 ahead = axis.cross(r);
  const double a = across.dot(s0);
  const double b = ahead.dot(s0);
  const double c = -0.5 * r.length_squared() - along.dot(s0);
  const double radius_squared = a * a + b * b;
  if (!(radius_squared > c * c)) return std::nullopt;
  const double root = (entering ? 1 : -1) * std::sqrt(radius_squared - c * c);
  const double cosine = (a * c - b * root) / radius_squared;
  const double sine = (b * c + a * root) / radius_squared;
  return Crossing{cosine, sine, along + across * cosine + ahead * sine};
}

/// Whether the point that diffracts along s1 is moving into the sphere.
inline bool is_entering(const Vec3& s1, const Vec3& axis, const Vec3& s0) {
  return axis.dot(s1.cross(s0)) < 0;
}

inline double zeta_of(const Vec3& s1, const Vec3& axis, const Vec3& s0) {
  return axis.dot(s1.cross(s0).unit());
}

/// The Lorentz factor's inverse: the speed at which the point crosses the sphere.
inline double inverse_lorentz(const Vec3& s1, const Vec3& axis, const Vec3& s0) {
  return std::abs(axis.dot(s1.cross(s0))) / s0.length_squared();
}

}  // namespace harker
