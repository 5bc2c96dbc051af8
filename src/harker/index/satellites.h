#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// Spots that lie at one fraction between the crystal's lattice points, as those of a supercell or
/// a modulation do.
struct Satellites {
  /// In the crystal's reduced basis.
  FractionalIndex offset;
  size_t count = 0;
};

std::optional<Satellites> find_satellites(const Sweep& sweep);

}  // namespace harker
