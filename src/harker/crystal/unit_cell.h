#pragma once

#include <string>
#include <vector>

#include "harker/crystal/space_group.h"

namespace harker {

/// A cell and its group in the Cartesian frame of models: a along x, and b in the x-y plane.
class UnitCell {
 public:
  /// The cell is symmetrized to obey the group exactly.
  explicit UnitCell(const Cell& cell = {}, SpaceGroup group = {});

  const Cell& cell() const { return cell_; }
  const SpaceGroup& group() const { return group_; }
  /// The orthogonalization matrix, whose columns are a, b and c.
  const Mat3& axes() const { return axes_; }
  /// The edges of the reduced primitive cell, as columns.
  const Mat3& primitive_axes() const { return primitive_; }
  Vec3 fractional(const Vec3& position) const { return inverse_ * position; }
  Vec3 reciprocal(const Miller& hkl) const;

  /// One Cartesian operation for each of the point group's, the identity first. With the
  /// translations of the primitive lattice they generate the crystal.
  const std::vector<Operation>& operations() const { return operations_; }
  /// The number of lattice points in the cell.
  int centring() const { return centring_; }
  double asymmetric_volume() const;

  /// The symmetry operation, with its lattice translation, that brings a point nearest to a target.
  Operation to_nearest_image(const Vec3& point, const Vec3& target) const;
  /// Writes a Cartesian operation in fractional coordinates, such as "-x+1,y+1/2,-z".
  std::string text(const Operation& operation) const;

 private:
  Cell cell_;
  SpaceGroup group_;
  Mat3 axes_, inverse_, primitive_, primitive_inverse_;
  std::vector<Operation> operations_;
  int centring_ = 1;
};

inline Vec3 rounded(const Vec3& v) { return {std::rint(v.x), std::rint(v.y), std::rint(v.z)}; }

}  // namespace harker
