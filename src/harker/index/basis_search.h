#pragma once

#include <span>
#include <vector>

#include "harker/index/indexer.h"

namespace harker {

/// Refines candidate real-space vectors, and returns the reduced bases made of them that index the
/// points best. With a known cell, two of the vectors are enough.
std::vector<RealBasis> bases_from_vectors(const std::vector<Vec3>& rough,
                                          std::span<const Vec3> points,
                                          const LatticeSearch& search);

}  // namespace harker
