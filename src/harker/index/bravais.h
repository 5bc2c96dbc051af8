#pragma once

#include <vector>

#include "harker/crystal/setting.h"
#include "harker/experiment/reflections.h"

namespace harker {

struct BravaisCandidate {
  Setting setting;
  /// The cell as refined under the lattice's constraints.
  Cell cell;
  /// The spots' median residual with the constraints, over that without them.
  double residual_ratio = 1;
  bool fits = false;
};

/// Refines each Bravais lattice that the metric allows, from the most symmetric down, until one
/// fits the spots. That one comes last. The crystal must be in a reduced basis.
std::vector<BravaisCandidate> find_bravais_lattice(const Experiment& experiment,
                                                   const std::vector<Spot>& spots);

}  // namespace harker
