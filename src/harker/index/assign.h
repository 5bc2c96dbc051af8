// Which of an experiment's lattices each spot belongs to.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// A spot's reciprocal vector in the frame of the mount, in 1/A.
inline Vec3 reciprocal_point(const Experiment& experiment, const Spot& spot) {
  return experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z);
}

struct Assignment {
  /// 0 for the sweep's own crystal, and then the other lattices; -1 for none.
  int lattice = -1;
  Miller hkl;
  /// From whole numbers, in the lattice's reduced basis.
  double miss = 1;
};

/// Each spot goes to the lattice that it lies nearest to.
std::vector<Assignment> assign_spots(const Experiment& experiment, const std::vector<Spot>& spots);

/// Gives the spots of one lattice their indices, and the rest none. Returns how many have some.
size_t assign_indices(const Experiment& experiment, std::vector<Spot>& spots, int lattice = 0);

}  // namespace harker
