// The diffraction condition for a rotating crystal (Kabsch 2010, Acta Cryst. D66, 133), for the CPU
// and for kernels.
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

/// A reciprocal vector on the Ewald sphere.
HK_STRUCT(Crossing) {
  /// False for a point in the blind region, which never meets the sphere.
  bool exists;
  /// The cosine and sine of the rotation angle at which it does.
  double cosine, sine;
  /// The vector in the laboratory, at that angle.
  Vec3 r;
};

/// The crossing's angle, on the turn that is nearest to another angle.
HK_FUNCTION double angle_near(Crossing crossing, double other) {
  const double first = atan2(crossing.sine, crossing.cosine);
  return first + 2 * kPi * rint((other - first) / (2 * kPi));
}

/// Rotates r, given at angle zero, about the unit axis until it enters or leaves the sphere.
HK_FUNCTION Crossing cross_sphere(Vec3 r, Vec3 axis, Vec3 s0, bool entering) {
  // The condition |s0 + r| = |s0| becomes a cos(phi) + b sin(phi) = c.
  const Vec3 along = times(axis, inner(r, axis));
  const Vec3 across = minus(r, along);
  const Vec3 ahead = crossed(axis, r);
  const double a = inner(across, s0);
  const double b = inner(ahead, s0);
  const double c = -0.5 * inner(r, r) - inner(along, s0);
  const double radius_squared = a * a + b * b;
  Crossing found = {radius_squared > c * c, 1, 0, r};
  if (!found.exists) return found;
  const double root = (entering ? 1 : -1) * sqrt(radius_squared - c * c);
  found.cosine = (a * c - b * root) / radius_squared;
  found.sine = (b * c + a * root) / radius_squared;
  found.r = plus(plus(along, times(across, found.cosine)), times(ahead, found.sine));
  return found;
}

/// Whether the point that diffracts along s1 is moving into the sphere.
HK_FUNCTION bool is_entering(Vec3 s1, Vec3 axis, Vec3 s0) {
  return inner(axis, crossed(s1, s0)) < 0;
}

/// A rocking curve is 1 / |zeta| times as wide in the rotation angle as the mosaic spread.
HK_FUNCTION double zeta_of(Vec3 s1, Vec3 axis, Vec3 s0) {
  return inner(axis, unit_of(crossed(s1, s0)));
}

/// The Lorentz factor's inverse, |zeta| sin(2 theta): the speed at which the point crosses the
/// sphere.
HK_FUNCTION double inverse_lorentz(Vec3 s1, Vec3 axis, Vec3 s0) {
  return fabs(inner(axis, crossed(s1, s0))) / inner(s0, s0);
}

HK_END
