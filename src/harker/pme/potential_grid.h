#pragma once

#include <vector>

#include "harker/periodic/frames.h"

namespace harker {

/// The electrostatic potential on a grid along a, b and c from the origin, with a running fastest.
struct PotentialGrid {
  std::array<int, 3> size{};
  /// In kJ/mol/e, with a mean of zero.
  std::vector<float> values;
};

/// The potential of one frame's charges as Gaussians, of standard deviation `blur` in angstroms.
PotentialGrid potential_grid(const Frames<double>& frame, const Array<const double>& charges,
                             double blur);

}  // namespace harker
