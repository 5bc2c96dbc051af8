#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harker/crystal/miller.h"

namespace harker {

/// A Laue group, held as its proper rotations: the inversion is understood.
class LaueGroup {
 public:
  /// The triclinic group.
  LaueGroup() : rotations_(1) {}
  /// Empty if the rotations generate no finite group.
  static std::optional<LaueGroup> generated_by(std::span<const IntMatrix> rotations);

  bool operator==(const LaueGroup&) const = default;
  /// Sorted, and so the same for equal groups.
  const std::vector<IntMatrix>& rotations() const { return rotations_; }
  int order() const { return static_cast<int>(rotations_.size()); }
  bool contains(const IntMatrix& rotation) const;
  /// Empty if the new lattice lacks one of the rotations.
  std::optional<LaueGroup> in_basis(const BasisChange& change) const;
  /// Every subgroup, this one included, by ascending order.
  std::vector<LaueGroup> subgroups() const;
  /// One rotation of each of a subgroup's cosets, of the lowest order; the identity comes first.
  std::vector<IntMatrix> ways_beside(const LaueGroup& subgroup) const;
  /// The same for all equivalent reflections, Friedel mates included.
  Miller representative(const Miller& hkl) const;
  /// The nearest cell that has this symmetry.
  Cell symmetrized(const Cell& cell) const;

 private:
  std::vector<IntMatrix> rotations_;
};

/// 1, 2, 3, 4 or 6, for a proper rotation.
int rotation_order(const IntMatrix& rotation);
/// The shortest lattice vector [u v w] along a proper rotation's axis.
Miller rotation_axis(const IntMatrix& rotation);

}  // namespace harker
