// The vector loops of the mesh on the CPU.
#pragma once

#include <span>

#include "harker/pme/mesh_setup.h"

namespace harker {

/// An atom on the grid: see first_point.
template <class Real>
struct MeshAtom {
  std::array<Real, 3> within;
  Real charge;
  /// Its first point: the place within a plane of the padded grid, and the plane.
  int32_t offset, plane;
};

/// The grid points along x that one atom's vector loads and stores cover.
constexpr size_t spline_width(int order) { return order == 4 ? 4 : kMostOrder; }

/// A grid whose rows and planes run on past the cell, so that no spline wraps within a plane.
template <class Real>
struct PaddedGrid {
  Real* data = nullptr;
  size_t row_length = 0, plane_size = 0;
};

/// The potential's slope along the three axes, for a step of one point, and the potential.
template <class Real>
using Gathered = std::array<Real, 4>;

template <class Real>
struct MeshLoops {
  /// For the instruction set in use.
  static MeshLoops for_order(int order);

  /// Returns the first atom whose position or charge is not sound, or else their number.
  size_t (*locate)(const MeshSetup<Real>& setup, const MeshCell& cell, size_t row_length,
                   const Real* positions, const Real* charges, std::span<MeshAtom<Real>> atoms);
  /// Adds what atoms give to their nth planes, for n from `from` up to `to`. `planes` is where that
  /// of `from` lies.
  void (*spread)(const Real* splines, std::span<const MeshAtom<Real>> atoms, int from, int to,
                 PaddedGrid<Real> planes);
  /// For atoms with one first plane.
  void (*gather)(const Real* splines, std::span<const MeshAtom<Real>> atoms, int plane_count,
                 PaddedGrid<Real> grid, Gathered<Real>* gathered);
  /// Multiplies the terms of one y by the Green's function. Unless `totals` is null, sets them.
  void (*solve)(const MeshSetup<Real>& setup, const MeshCell& cell, FftGrid<Real>& grid, int y,
                MeshTotals* totals);
};

}  // namespace harker
