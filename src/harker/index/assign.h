// Assigns spots to an experiment's lattices, and gives them Miller indices.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// A spot's reciprocal vector in the frame of the mount, in 1/A.
inline Vec3 reciprocal_point(const Experiment& experiment, const Spot& spot) {
  return experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z);
}

/// An even sample of the spots, without their pixels and their indices.
std::vector<Spot> bare_sample(const std::vector<Spot>& spots, size_t max_count);

struct Assignment {
  /// The lattice is 0 for the sweep's own crystal, 1 and up for the others, and -1 for none.
  int lattice = -1;
  Miller hkl;
  /// The distance of the fractional indices from whole numbers, in the lattice's reduced basis.
  double residual = 1;
  /// The same for the next nearest lattice.
  double runner_up = 1;
};

/// Each spot goes to the lattice that it lies nearest to.
std::vector<Assignment> assign_spots(const Experiment& experiment, const std::vector<Spot>& spots);

/// Gives the spots of one lattice their indices, and clears those of the rest. Returns the number
/// that are indexed.
size_t assign_indices(const Experiment& experiment, std::vector<Spot>& spots, int lattice = 0);

}  // namespace harker
