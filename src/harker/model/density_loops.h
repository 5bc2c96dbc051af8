// One brick's work on the CPU. Values go in the order of the brick's points.
#pragma once

#include "harker/model/bricks.h"

namespace harker {

using BrickValues = std::array<float, kBrickPoints>;

void gather_brick(const Bricks& bricks, size_t brick, BrickValues& density);

/// The sums over a brick's points of weight times the derivatives of one atom's density.
struct BrickGradient {
  /// For an anisotropic atom, `position` and `tensor` are along its principal axes.
  std::array<float, 3> position;
  float log_occupancy;
  /// By B's xx, yy, zz, xy, xz and yz. An isotropic atom has the derivative by b_iso in xx.
  std::array<float, 6> tensor;
};

/// Gives the gradient of each atom of a brick.
void differentiate_brick(const Bricks& bricks, size_t brick, const BrickValues& weights,
                         BrickGradient* gradients);

}  // namespace harker
