// Finds the l of each (h, k) column of the reciprocal lattice that lie near the Ewald sphere, so
// that neither a sweep nor a still need try every index. For the CPU and for kernels.
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

HK_STRUCT(ColumnWalk) {
  /// The reciprocal axes in the laboratory, in 1/A.
  Vec3 a, b, c;
  Vec3 s0;
  /// A point r is visited if |r| <= s_max, and |r + s0|^2 is within `slack` of |s0|^2.
  double s_max, slack;
};

/// Both ends are included; the range is empty if last < first.
HK_STRUCT(IndexRange) { int first, last; };
/// A column meets a spherical shell in up to two ranges of l.
HK_STRUCT(ColumnRanges) { IndexRange low, high; };

HK_FUNCTION int size_of_range(IndexRange r) { return max(r.last - r.first + 1, 0); }
HK_FUNCTION int count_of(ColumnRanges r) { return size_of_range(r.low) + size_of_range(r.high); }
/// The nth l of the column, in ascending order.
HK_FUNCTION int nth_of(ColumnRanges r, int n) {
  const int low = size_of_range(r.low);
  return n < low ? r.low.first + n : r.high.first + n - low;
}

/// The l for which |start + l step|^2 <= radius_squared.
HK_FUNCTION IndexRange inside_sphere(Vec3 start, Vec3 step, double radius_squared) {
  const double middle = -inner(start, step) / inner(step, step);
  const Vec3 closest = plus(start, times(step, middle));
  const double half_chord_squared = radius_squared - inner(closest, closest);
  IndexRange inside = {0, -1};
  if (half_chord_squared < 0) return inside;
  const double half_chord = sqrt(half_chord_squared / inner(step, step));
  inside.first = (int)ceil(middle - half_chord);
  inside.last = (int)floor(middle + half_chord);
  return inside;
}

HK_FUNCTION ColumnRanges walk_column(ColumnWalk walk, int h, int k) {
  const Vec3 foot = plus(times(walk.a, h), times(walk.b, k));
  ColumnRanges found = {inside_sphere(foot, walk.c, walk.s_max * walk.s_max), {0, -1}};
  if (found.low.last < found.low.first) return found;
  const Vec3 start = plus(foot, walk.s0);
  const IndexRange shell = inside_sphere(start, walk.c, inner(walk.s0, walk.s0) + walk.slack);
  const IndexRange hollow = inside_sphere(start, walk.c, inner(walk.s0, walk.s0) - walk.slack);
  found.low.first = max(found.low.first, shell.first);
  found.low.last = min(found.low.last, shell.last);
  if (hollow.last < hollow.first) return found;
  found.high.first = max(found.low.first, hollow.last + 1);
  found.high.last = found.low.last;
  found.low.last = min(found.low.last, hollow.first - 1);
  return found;
}

HK_END
