#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harker/crystal/elements.h"
#include "harker/crystal/space_group.h"

namespace harker {

struct Atom {
  Vec3 position;
  int element = kCarbon;
  double occupancy = 1;
  double b = 20;
  /// What its tensor of B factors, 8 pi^2 U, has beyond b. The trace is zero.
  std::optional<Mat3> anisotropy;
  std::string name;
  /// 0 if it belongs to every conformation.
  char conformation = 0;
  int charge = 0;
  /// Its place among the model's residues.
  uint32_t residue = 0;

  bool is_hydrogen() const { return element == kHydrogen; }
  bool coexists_with(const Atom& other) const {
    return conformation == 0 || other.conformation == 0 || conformation == other.conformation;
  }
  void move(const Operation& motion);
};

struct Residue {
  enum class Kind : uint8_t { polymer, ligand, water };

  std::string chain, name;
  int number = 0;
  char insertion = ' ';
  Kind kind = Kind::polymer;

  /// Such as "A/GLY 12".
  std::string label() const;
};

/// Each residue's atoms are consecutive, and in the residues' order.
struct Model {
  std::vector<Atom> atoms;
  std::vector<Residue> residues;
  std::optional<Cell> cell;
  std::optional<SpaceGroup> group;

  const Residue& residue_of(const Atom& atom) const { return residues[atom.residue]; }
  /// Such as "A/GLY 12/CA".
  std::string label(const Atom& atom) const { return residue_of(atom).label() + "/" + atom.name; }
  std::vector<Vec3> positions() const;
  Vec3 centre() const;

  Model moved(const Operation& motion) const;
  /// The atoms for which keeps(index) holds, and their residues.
  template <class Predicate>
  Model only(const Predicate& keeps) const {
    Model part{{}, {}, cell, group};
    for (size_t i = 0, last = SIZE_MAX; i < atoms.size(); ++i) {
      if (!keeps(i)) continue;
      if (atoms[i].residue != last) part.residues.push_back(residue_of(atoms[i]));
      last = atoms[i].residue;
      part.atoms.push_back(atoms[i]);
      part.atoms.back().residue = static_cast<uint32_t>(part.residues.size() - 1);
    }
    return part;
  }
  /// Chains whose names are taken get new ones.
  void append(const Model& other);
};

/// For each atom, a number from 0 that it shares with its chain. Waters, ligands and chains of
/// under `least_residues` go with the nearest longer chain; if there is none, all are one.
std::vector<int> chain_bodies(const Model& model, size_t least_residues);

/// A turn about a centre, by the vector's length in radians, and then a shift.
inline Operation motion_about(const Vec3& centre, const Vec3& turn, const Vec3& shift) {
  const Mat3 matrix = rotation(turn);
  return {matrix, centre - matrix * centre + shift};
}

/// The gradient by such a turn, from the torque that acts after it; to first order in the turn.
inline Vec3 gradient_by_turn(const Vec3& turn, const Vec3& torque) {
  return torque - turn.cross(torque) * 0.5;
}

}  // namespace harker
