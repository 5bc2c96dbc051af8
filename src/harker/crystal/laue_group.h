#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harker/crystal/miller.h"

namespace harker {

/// A Laue group, held as its proper rotations: the inversion is understood.
class LaueGroup {
 public:
  /// The triclinic group, -1.
  LaueGroup() : rotations_(1) {}
  /// The group that the rotations generate; empty if it is not finite.
  static std::optional<LaueGroup> generated_by(std::span<const IntMatrix> rotations);

  bool operator==(const LaueGroup&) const = default;
  /// The rotations are sorted, so equal groups list them alike.
  const std::vector<IntMatrix>& rotations() const { return rotations_; }
  int order() const { return static_cast<int>(rotations_.size()); }
  bool contains(const IntMatrix& rotation) const { return position_of(rotation) < order(); }
  /// Whether a change of basis is one of the rotations, and so leaves merged data as they are.
  bool contains(const BasisChange& change) const;
  /// The place of a rotation in rotations(); order() if it is not among them.
  int position_of(const IntMatrix& rotation) const;
  /// The group in another basis; empty if the new lattice lacks one of the rotations.
  std::optional<LaueGroup> in_basis(const BasisChange& change) const;
  /// Every subgroup, this one included, by ascending order.
  std::vector<LaueGroup> subgroups() const;
  /// Decomposes this group into the cosets H g of a subgroup H, and returns a g of the lowest order
  /// from each. The identity comes first.
  std::vector<IntMatrix> coset_representatives(const LaueGroup& subgroup) const;
  /// One index that stands for all equivalents of a reflection, Friedel mates included.
  Miller representative(const Miller& hkl) const;

  /// hkl = +-rotations()[rotation] * representative.
  struct OrbitPlace {
    Miller representative;
    /// -1 for a reflection on an axis or in a centric zone, which several rotations reach.
    int rotation = -1;
  };
  OrbitPlace place_in_orbit(const Miller& hkl) const;

  /// The cell with its metric tensor G averaged over the group: the mean of R G R^T.
  Cell symmetrized(const Cell& cell) const;

 private:
  std::vector<IntMatrix> rotations_;
};

/// The order of a proper rotation: 1, 2, 3, 4 or 6.
int rotation_order(const IntMatrix& rotation);
/// The shortest lattice vector [u v w] along a proper rotation's axis.
Miller rotation_axis(const IntMatrix& rotation);

}  // namespace harker
