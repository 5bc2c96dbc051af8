#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// Satellite reflections: spots at +-q from the lattice points, from a supercell or modulation.
struct Satellites {
  /// The modulation vector q, in the crystal's reduced basis.
  FractionalIndex offset;
  size_t count = 0;
};

std::optional<Satellites> find_satellites(const Sweep& sweep);

}  // namespace harker
