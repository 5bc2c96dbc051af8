#pragma once

#include "harker/index/indexer.h"
#include "harker/stills/crystal_fit.h"

namespace harker {

struct Consensus {
  /// The median reduced cell.
  Cell cell;
  /// How many frames gave it, of those that gave any cell.
  size_t agreeing = 0, indexed = 0;
  /// The shift of the detector, in mm, that puts the origin of their lattices on the beam.
  Vec3 shift;
};

/// Indexes each frame with no cell given, and averages the largest cluster of their cells. Empty if
/// no frame has a lattice, or no two of several agree.
std::optional<Consensus> consensus_cell(std::span<const SampleFrame* const> frames,
                                        const Detector& detector, const Indexer& indexer,
                                        std::optional<double> max_cell);

}  // namespace harker
