// The orientations of a known cell among a still's reciprocal points, by the fast-feedback method
// (Gasparotto et al. 2024, J. Appl. Cryst. 57, 931).
#pragma once

#include "harker/core/cell.h"
#include "harker/index/samples.h"

namespace harker {

inline constexpr size_t kCellsKept = 32;

struct FoundCell {
  /// Refined; its rows stand for the known cell's edges, in their order.
  RealBasis basis;
  /// The share of the points on it, each counting less the further off it is.
  double score = 0;
};

/// The kCellsKept best, or fewer, the best first; symmetry makes many of them alike. The cell is
/// primitive, and best reduced. The points are sorted by length. One call takes one thread.
std::vector<FoundCell> search_known_cell(std::span<const Vec3> points, const Cell& cell,
                                         const SampleScorer& scorer);

}  // namespace harker
