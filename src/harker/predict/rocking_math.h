// The rocking curve and the partials that frames cut from it, for the CPU and for kernels.
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

/// The curve is tabulated out to kTableWidths widths. Linear interpolation between its steps is
/// within 3e-6 of a unit Gaussian's integral.
HK_INTEGER(kStepsPerWidth, 128);
HK_INTEGER(kTableWidths, 16);

/// The curve's integral and first moment beyond an offset.
HK_STRUCT(CurveTail) { double fraction, moment; };
/// The part of the curve between two offsets, and its mean offset.
HK_STRUCT(CurveSlice) { double partiality, centroid; };

/// The rocking curve's standard deviation in radians, at zeta = 1: sqrt(mosaicity^2 + (point_size
/// d)^2 + (bandwidth tan(theta))^2).
HK_FUNCTION double rocking_width(double mosaicity, double point_size, double d, double wavelength,
                                 double bandwidth) {
  const double inverse_sine = 2 * d / wavelength;
  const double tan_squared = 1 / max(inverse_sine * inverse_sine - 1, 1e-6);
  const double blur = point_size * d;
  return sqrt(mosaicity * mosaicity + blur * blur + bandwidth * bandwidth * tan_squared);
}

HK_FUNCTION CurveTail tail_beyond(HK_GLOBAL const CurveTail* tails, double offset) {
  const double position = min(fabs(offset), 1.0 * kTableWidths) * kStepsPerWidth;
  const int i = (int)position;
  const double t = position - i;
  const double fraction = tails[i].fraction + t * (tails[i + 1].fraction - tails[i].fraction);
  const CurveTail tail = {offset < 0 ? 1 - fraction : fraction,
                          tails[i].moment + t * (tails[i + 1].moment - tails[i].moment)};
  return tail;
}

HK_FUNCTION CurveSlice slice_between(HK_GLOBAL const CurveTail* tails, double from, double to) {
  const CurveTail lower = tail_beyond(tails, from);
  const CurveTail upper = tail_beyond(tails, to);
  const double fraction = lower.fraction - upper.fraction;
  const double centroid = fraction > 1e-12 ? (lower.moment - upper.moment) / fraction : 0;
  const CurveSlice slice = {fraction, min(max(centroid, from), to)};
  return slice;
}

/// The ray of the mosaic blocks that diffract at this angle past a reflection's centre. They are
/// tilted straight back onto the sphere, which keeps the scattering angle and gives the azimuth of
/// the rotated lattice point.
HK_FUNCTION Vec3 ray_of_partial(Vec3 s1, Vec3 s0, Vec3 axis, double angle) {
  const Vec3 r = minus(s1, s0);
  const Vec3 along = times(axis, inner(r, axis));
  const Vec3 turned =
      plus(plus(along, times(minus(r, along), cos(angle))), times(crossed(axis, r), sin(angle)));
  const double per_length = 1 / inner(s0, s0);
  const Vec3 radial = minus(turned, times(s0, inner(turned, s0) * per_length));
  const Vec3 forward = times(s0, inner(s1, s0) * per_length);
  const Vec3 sideways = minus(s1, forward);
  return plus(forward, times(radial, sqrt(inner(sideways, sideways) / inner(radial, radial))));
}

HK_END
