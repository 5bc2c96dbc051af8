// The restraints on positions, as a sum of squares: covalent geometry, contacts and NCS.
#pragma once

#include "harker/core/sparse_rows.h"
#include "harker/restraints/hydrogens.h"

namespace harker {

/// Two atoms that are not bonded, and repel each other inside `min_distance`. A hydrogen takes part
/// as a fixed offset from its parent.
struct Repulsion {
  std::array<uint32_t, 2> atoms;
  /// The vector from the second to the first is x[0] - rotation x[1] + shift.
  const Mat3* rotation;
  Vec3 shift;
  double min_distance;
  bool has_hydrogen = false;
  /// Whether the atoms are three bonds apart.
  bool is_torsional = false;

  Vec3 vector(std::span<const Vec3> x) const {
    return x[atoms[0]] - *rotation * x[atoms[1]] + shift;
  }
};

/// The pairs that are within `margin` angstroms of repelling each other, symmetry mates included.
/// The crystal must outlive them.
std::vector<Repulsion> repulsions_of(std::span<const Atom> atoms,
                                     std::span<const RidingHydrogen> hydrogens,
                                     const Topology& topology, const UnitCell& crystal,
                                     double margin);

struct Stereochemistry {
  const Topology* topology;
  std::vector<Repulsion> repulsions;
  /// Distances that give way if the data disagree, such as those of NCS.
  std::vector<Topology::Distance> soft;

  /// Returns half the sum of the squared residuals, in sigmas, and adds `weight` times its
  /// gradient.
  double loss(std::span<const Vec3> x, std::span<Vec3> gradient, double weight) const;
  /// The residuals' derivatives, J, for the Gauss-Newton matrix J^T J.
  SparseRows<Vec3> jacobian(std::span<const Vec3> x) const;
};

}  // namespace harker
