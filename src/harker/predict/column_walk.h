// Bounds the l of each (h, k) column to those that can cross the Ewald sphere within a wedge.
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

HK_STRUCT(ColumnWalk) {
  /// The reciprocal axes in the laboratory, in the middle of the wedge.
  Vec3 a, b, c;
  Vec3 s0;
  /// Points further than s_max from the origin are left out. The wedge reaches half_angle to either
  /// side.
  double s_max, half_angle;
};

/// Both ends included; empty if last < first.
HK_STRUCT(Stretch) { int first, last; };
/// A column meets a spherical shell in up to two stretches.
HK_STRUCT(Stretches) { Stretch low, high; };

HK_FUNCTION int length_of_stretch(Stretch s) { return max(s.last - s.first + 1, 0); }
HK_FUNCTION int count_of(Stretches s) {
  return length_of_stretch(s.low) + length_of_stretch(s.high);
}
HK_FUNCTION int nth_of(Stretches s, int n) {
  const int low = length_of_stretch(s.low);
  return n < low ? s.low.first + n : s.high.first + n - low;
}

/// The l for which |start + l step|^2 <= radius_squared.
HK_FUNCTION Stretch inside_sphere(Vec3 start, Vec3 step, double radius_squared) {
  const double middle = -inner(start, step) / inner(step, step);
  const Vec3 closest = plus(start, times(step, middle));
  const double room = radius_squared - inner(closest, closest);
  Stretch inside = {0, -1};
  if (room < 0) return inside;
  const double reach = sqrt(room / inner(step, step));
  inside.first = (int)ceil(middle - reach);
  inside.last = (int)floor(middle + reach);
  return inside;
}

HK_FUNCTION Stretches walk_column(ColumnWalk walk, int h, int k) {
  // A turn changes |r + s0|^2 - |s0|^2 = r.r + 2 r.s0 by at most this much.
  const double slack = 2 * walk.s_max * length_of(walk.s0) * min(walk.half_angle, 2.0);
  const Vec3 foot = plus(times(walk.a, h), times(walk.b, k));
  const Stretch resolved = inside_sphere(foot, walk.c, walk.s_max * walk.s_max);
  const Stretch shell = inside_sphere(plus(foot, walk.s0), walk.c, inner(walk.s0, walk.s0) + slack);
  const Stretch hollow =
      inside_sphere(plus(foot, walk.s0), walk.c, inner(walk.s0, walk.s0) - slack);
  Stretches found = {{max(resolved.first, shell.first), min(resolved.last, shell.last)}, {0, -1}};
  if (hollow.last < hollow.first) return found;
  found.high.first = max(found.low.first, hollow.last + 1);
  found.high.last = found.low.last;
  found.low.last = min(found.low.last, hollow.first - 1);
  return found;
}

HK_END
