// One brick's work on the CPU. Values go in the order of the brick's points.
#pragma once

#include "harker/model/bricks.h"

namespace harker {

using BrickValues = std::array<float, kBrickPoints>;

void gather_brick(const Bricks& bricks, size_t brick, BrickValues& density);

/// For each atom of a brick, the sum over its points of weight times the derivative of the atom's
/// density by x, y, z and B.
void differentiate_brick(const Bricks& bricks, size_t brick, const BrickValues& weights,
                         std::array<float, 4>* gradients);

}  // namespace harker
