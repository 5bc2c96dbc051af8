#pragma once

#include "harker/index/indexer.h"
#include "harker/stills/crystal_fit.h"

namespace harker {

/// One frame's spots, with the beam that made them.
struct SeenFrame {
  std::vector<SeenSpot> spots;
  Vec3 s0;
};

struct Consensus {
  /// Reduced.
  Cell cell;
  /// How many frames gave it, of those that gave any cell.
  size_t agreeing = 0, indexed = 0;
};

/// Indexes each frame with no cell given, and averages the largest cluster of their cells. Empty if
/// no frame has a lattice, or no two of several agree.
std::optional<Consensus> consensus_cell(std::span<const SeenFrame> frames, const Indexer& indexer,
                                        std::optional<double> max_cell);

}  // namespace harker
