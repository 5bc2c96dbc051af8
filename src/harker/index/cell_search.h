// Finds the orientations of a known cell among a still's reciprocal points, by the fast-feedback
// method of Gasparotto et al. (2024), J. Appl. Cryst. 57, 931. One edge is sought among sampled
// directions, the cell is then rotated about it, and the best cells are refined.
#pragma once

#include "harker/core/cell.h"
#include "harker/index/samples.h"

namespace harker {

inline constexpr size_t kCellsKept = 32;

struct FoundCell {
  /// The refined basis, whose rows are the known cell's edges in their order.
  RealBasis basis;
  /// The fraction of the points on the lattice, each counting less the larger its residual.
  double score = 0;
};

/// Returns up to kCellsKept cells, the best first; many are equivalent by symmetry. The known cell
/// is primitive, and best reduced. The points are sorted by length. It uses one thread.
std::vector<FoundCell> search_known_cell(std::span<const Vec3> points, const Cell& cell,
                                         const SampleScorer& scorer);

}  // namespace harker
