// Close pairs of points, through the periodic neighbour search.
#pragma once

#include "harker/crystal/unit_cell.h"

namespace harker {

struct ClosePair {
  uint32_t first = 0, second = 0;
  double distance = 0;
};

/// Each pair once, with the lower index first and ascending.
std::vector<ClosePair> close_pairs(std::span<const Vec3> points, double cutoff);

/// How many others lie within the cut-off of each point.
std::vector<int> neighbor_counts(std::span<const Vec3> points, double cutoff);

struct MatePair : ClosePair {
  /// What brings the second point beside the first.
  Operation operation;
};

/// The pairs of a point and another's image in the crystal, by ascending first point. With
/// `includes_own`, also those of two points as they are given. Each pair comes from both ends.
std::vector<MatePair> mate_pairs(std::span<const Vec3> points, const UnitCell& crystal,
                                 double cutoff, bool includes_own = false);

}  // namespace harker
