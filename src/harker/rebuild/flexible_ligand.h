// A ligand with ideal bonds and angles, whose pose is a rigid motion and its torsion angles.
#pragma once

#include "harker/core/random.h"
#include "harker/restraints/monomer.h"

namespace harker {

/// A score for one atom at a point, and its gradient.
using AtomScore = std::function<double(const Vec3& position, Vec3& gradient)>;

struct Conformation {
  std::vector<Vec3> positions;
  /// The weighted sum of the atoms' scores, less a cost for clashes within the molecule.
  double score = -HUGE_VAL;
};

class FlexibleLigand {
 public:
  /// Starts from the dictionary's coordinates, or builds some from its restraints.
  explicit FlexibleLigand(const Monomer& monomer);

  /// The distance, in angstroms, that the atoms may reach from the molecule's centre.
  double reach() const { return reach_; }
  size_t free_torsions() const { return rotors_.size(); }

  /// A random conformer in a random orientation, with a random atom on the point.
  Conformation random_at(const Vec3& point, Random& random) const;
  /// The conformation with one side of a random bond turned, or with the whole molecule turned
  /// over.
  Conformation mutated(Conformation pose, Random& random) const;
  /// Climbs to the nearest maximum of the score.
  Conformation optimised(const Conformation& start, const AtomScore& score, int evaluations) const;

 private:
  struct Rotor {
    std::array<int, 2> axis;
    /// The atoms of each side of the bond: first the smaller one.
    std::array<std::vector<int>, 2> sides;
    /// A planar bond, such as an amide's, only turns over.
    bool is_planar;
  };
  std::vector<double> inertia_of(const Conformation& start, const Vec3& centre) const;
  void find_rotors(const Monomer& monomer);
  static void turn(const Rotor& rotor, int side, double angle, std::vector<Vec3>& positions);
  double score_of(const std::vector<Vec3>& positions, const AtomScore& score,
                  std::vector<Vec3>& gradients) const;

  /// Conformers that differ in the puckers of their rings.
  std::vector<std::vector<Vec3>> conformers_;
  std::vector<double> weights_;
  std::vector<Rotor> rotors_;
  /// The pairs that are over three bonds apart, with a rotor between them.
  std::vector<std::array<int, 2>> far_pairs_;
  double reach_ = 0;
};

}  // namespace harker
