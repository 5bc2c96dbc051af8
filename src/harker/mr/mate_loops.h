// The SIMD loops that read a molecular transform at the symmetry mates of many reflections. Each
// reflection has a lane, so the results do not depend on the vectors' width.
#pragma once

#include "harker/mr/molecular_transform.h"

namespace harker {

inline constexpr size_t kMateBlock = 64;
using BlockColumn = std::array<float, kMateBlock>;

/// The scattering vectors s of a block of reflections, by component. Unused places are zero.
using VectorBlock = std::array<BlockColumn, 3>;

/// A molecule under one symmetry operation. It adds T(q) exp(2 pi i s.position) to a structure
/// factor, where T is its transform and q = to_molecule s.
struct MoleculeImage {
  Mat3 to_molecule;
  Vec3 position;
};

struct PhasorColumn {
  BlockColumn real, imaginary;

  Phasor operator[](size_t n) const { return {real[n], imaginary[n]}; }
};

/// The sums over a molecule's images of F, of dF/dq x q, and of q F.
struct MateSums {
  PhasorColumn factor;
  std::array<PhasorColumn, 3> torque, moment;
};

/// Sets only `sums.factor`.
void sum_mates(const MolecularTransform& transform, std::span<const MoleculeImage> images,
               const VectorBlock& vectors, MateSums& sums);
void sum_mates_with_gradient(const MolecularTransform& transform,
                             std::span<const MoleculeImage> images, const VectorBlock& vectors,
                             MateSums& sums);

}  // namespace harker
