// The SIMD loops of the reciprocal-space sum on the CPU.
#pragma once

#include <span>

#include "harker/pme/mesh_setup.h"

namespace harker {

/// An atom in grid coordinates; see first_grid_point.
template <class Real>
struct MeshAtom {
  std::array<Real, 3> frac;
  Real charge;
  /// The first grid point of its spline: the offset within a padded plane, and that plane.
  int32_t offset, plane;
};

/// The grid points along x that one atom's vector loads and stores cover.
constexpr size_t spline_width(int order) { return order == 4 ? 4 : kMaxOrder; }

/// A grid with a halo along x and y, so that no spline wraps within a plane.
template <class Real>
struct PaddedGrid {
  Real* data = nullptr;
  size_t row_length = 0, plane_size = 0;
};

/// The potential's derivatives by the three grid coordinates, and then the potential.
template <class Real>
using GatheredField = std::array<Real, 4>;

template <class Real>
struct MeshLoops {
  /// The loops for this spline order and the instruction set in use.
  static MeshLoops for_order(int order);

  /// Returns the index of the first atom with an invalid position or charge, or else atoms.size().
  size_t (*locate)(const MeshSetup<Real>& setup, const MeshCell& cell, size_t row_length,
                   const Real* positions, const Real* charges, std::span<MeshAtom<Real>> atoms);
  /// Spreads onto planes `from` to `to` - 1 of each atom's spline. `planes` starts at plane `from`.
  void (*spread)(const Real* splines, std::span<const MeshAtom<Real>> atoms, int from, int to,
                 PaddedGrid<Real> planes);
  /// All the atoms must have the same first plane.
  void (*gather)(const Real* splines, std::span<const MeshAtom<Real>> atoms, int plane_count,
                 PaddedGrid<Real> grid, GatheredField<Real>* gathered);
  /// Multiplies the terms of one y by the influence function, and sets `totals` unless it is null.
  void (*solve)(const MeshSetup<Real>& setup, const MeshCell& cell, FftGrid<Real>& grid, int y,
                PackedTotals* totals);
};

}  // namespace harker
