#pragma once

#include <array>
#include <span>
#include <string>

#include "harker/core/vector.h"

namespace harker {

/// Edges in angstroms, angles in degrees.
struct Cell {
  double a = 1, b = 1, c = 1, alpha = 90, beta = 90, gamma = 90;

  static Cell of(const RealBasis& basis);
  static Cell of(const ReciprocalBasis& basis) { return of(basis.inverse()); }
  static Cell of(const Matrix<Indices, Indices>& metric);

  /// The median of each parameter; there must be at least one cell.
  static Cell median_of(std::span<const Cell> cells);

  /// The axes in the PDB's orientation: a along x, and b in the x-y plane.
  RealBasis real_basis() const;
  /// The B matrix of Busing and Levy (1967): a* along x, and b* in the x-y plane.
  ReciprocalBasis reciprocal_basis() const;
  /// The metric tensor: the dot products of a, b and c.
  Matrix<Indices, Indices> metric() const;
  double volume() const;
  /// Whether the edges are positive and the angles can close a cell.
  bool is_valid() const;
  /// The largest of the edges' relative differences and the angles' differences in radians.
  double distance_to(const Cell& other) const;
  std::array<double, 6> parameters() const { return {a, b, c, alpha, beta, gamma}; }
  std::string text() const;
};

}  // namespace harker
