// Close pairs of points, through the periodic neighbour search.
#pragma once

#include "harker/crystal/unit_cell.h"

namespace harker {

struct ClosePair {
  uint32_t first = 0, second = 0;
  double distance = 0;
};

/// Lists each pair once, with the lower index first, in ascending order. There is no periodicity.
std::vector<ClosePair> close_pairs(std::span<const Vec3> points, double cutoff);

/// How many others lie within the cut-off of each point.
std::vector<int> neighbor_counts(std::span<const Vec3> points, double cutoff);

struct MatePair : ClosePair {
  /// The symmetry operation and lattice translation that bring the second point near the first.
  Operation operation;
};

/// The pairs of a point and a symmetry mate of another, sorted by the first point. `includes_own`
/// adds the pairs within the given copy. Each pair is listed from both ends.
std::vector<MatePair> mate_pairs(std::span<const Vec3> points, const UnitCell& crystal,
                                 double cutoff, bool includes_own = false);

}  // namespace harker
