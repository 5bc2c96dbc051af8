// The SIMD loops that read a molecular transform at the symmetry mates of many reflections. Each
// reflection has a lane, so the results do not depend on the vectors' width.
#pragma once

#include "harker/mr/molecular_transform.h"

namespace harker {

inline constexpr size_t kMateBlock = 64;
using BlockColumn = std::array<float, kMateBlock>;

/// Adds halves to each other, which compilers can vectorise.
inline double sum_of(BlockColumn column) {
  for (size_t half = kMateBlock / 2; half > 0; half /= 2) {
    for (size_t n = 0; n < half; ++n) column[n] += column[n + half];
  }
  return column[0];
}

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
  void set(size_t n, Phasor value) {
    real[n] = value.real();
    imaginary[n] = value.imag();
  }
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
/// Adds, for each image, its column of `terms` times exp(2 pi i s.position).
void add_shifted(std::span<const PhasorColumn> terms, std::span<const Vec3> positions,
                 const VectorBlock& vectors, PhasorColumn& sums);

}  // namespace harker
