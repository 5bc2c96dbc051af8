#pragma once

#include <array>

#include "harker/core/vector.h"

namespace harker {

/// Bounds the l of each (h, k) column to those that can cross the Ewald sphere within a wedge.
class ColumnWalk {
 public:
  /// Both ends included; empty if last < first.
  struct Range {
    int first = 0, last = -1;
  };

  /// The basis is that in the laboratory in the middle of the wedge, which reaches half_angle to
  /// either side. Points further than s_max from the origin are left out.
  ColumnWalk(const ReciprocalBasis& basis, const Vec3& s0, double half_angle, double s_max)
      : basis_(basis),
        s0_(s0),
        s_max_(s_max),
        // A turn changes |r + s0|^2 - |s0|^2 = r.r + 2 r.s0 by at most this much.
        slack_(2 * s_max * s0.length() * std::min(half_angle, 2.0)) {}

  /// The greatest size of h (0), k (1) or l (2).
  int reach(int axis) const {
    return static_cast<int>(s_max_ * basis_.inverse().rows[axis].length());
  }

  /// A column meets a spherical shell in up to two stretches, which come in order.
  std::array<Range, 2> ranges(int h, int k) const {
    const Vec3 foot = basis_ * FractionalIndex{1.0 * h, 1.0 * k, 0};
    const Range resolved = inside(foot, square(s_max_));
    const Range outer = inside(foot + s0_, s0_.length_squared() + slack_);
    const Range hollow = inside(foot + s0_, s0_.length_squared() - slack_);
    const Range both{std::max(resolved.first, outer.first), std::min(resolved.last, outer.last)};
    if (hollow.last < hollow.first) return {both, Range{}};
    return {Range{both.first, std::min(both.last, hollow.first - 1)},
            Range{std::max(both.first, hollow.last + 1), both.last}};
  }

 private:
  // The l for which |start + l c*|^2 <= radius_squared.
  Range inside(const Vec3& start, double radius_squared) const {
    const Vec3 step = basis_.column(2);
    const double middle = -start.dot(step) / step.length_squared();
    const double room = radius_squared - (start + step * middle).length_squared();
    if (room < 0) return {};
    const double half = std::sqrt(room / step.length_squared());
    return {static_cast<int>(std::ceil(middle - half)),
            static_cast<int>(std::floor(middle + half))};
  }

  ReciprocalBasis basis_;
  Vec3 s0_;
  double s_max_, slack_;
};

}  // namespace harker
