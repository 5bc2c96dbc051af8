#pragma once

#include <string>
#include <vector>

#include "harker/crystal/space_group.h"
#include "harker/index/indexer.h"

namespace harker {

struct VectorLattice {
  /// The basis, in the setting of the given cell.
  RealBasis basis;
  size_t indexed = 0;
  std::string indexer;
};

/// The lattices of a known cell among the reciprocal vectors of one still, the strongest first. The
/// group gives the cell's centring.
std::vector<VectorLattice> index_vectors(std::vector<Vec3> points, const Cell& cell,
                                         const SpaceGroup& group, const IndexerChoice& choice,
                                         size_t max_lattices);

}  // namespace harker
