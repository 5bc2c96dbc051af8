#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harker/crystal/elements.h"
#include "harker/crystal/unit_cell.h"

namespace harker {

struct Atom {
  Vec3 position;  // Cartesian, in angstroms
  int element = kCarbon;
  double occupancy = 1;
  double b_iso = 20;
  /// The anisotropic part of the B tensor, 8 pi^2 U - b_iso I, in A^2. Its trace is zero.
  std::optional<Mat3> anisotropy;
  std::string name;
  /// The label of its alternative conformation; 0 if it belongs to all.
  char altloc = 0;
  int charge = 0;
  /// The index of its residue in the model.
  uint32_t residue = 0;

  bool is_hydrogen() const { return element == kHydrogen; }
  /// False for atoms of different alternative conformations.
  bool coexists_with(const Atom& other) const {
    return altloc == 0 || other.altloc == 0 || altloc == other.altloc;
  }
  void move(const Operation& motion);
};

struct Residue {
  enum class Kind : uint8_t { polymer, ligand, water };

  std::string chain, name;
  int number = 0;
  char insertion = ' ';
  Kind kind = Kind::polymer;

  /// A label such as "A/GLY 12".
  std::string label() const;
};

/// Names an atom in a way that outlasts changes to the model. An altloc of 0 stands for any.
struct AtomAddress {
  std::string chain;
  int number = 0;
  char insertion = ' ';
  std::string atom;
  char altloc = 0;

  bool operator==(const AtomAddress&) const = default;
};

/// A bond between residues, other than those of a polymer's chain.
struct Link {
  enum class Kind : uint8_t { covalent, disulphide, metal };

  Kind kind = Kind::covalent;
  std::array<AtomAddress, 2> atoms;
  bool may_join_mates = false;

  /// The symmetry operation that brings the second atom to the first, unless that is the identity.
  std::optional<Operation> operation(const Vec3& first, const Vec3& second,
                                     const UnitCell& crystal) const;
};
/// A listed link that is longer than this, in angstroms, was of another conformation or crystal.
inline constexpr double kMaxLinkLength = 4;

/// Each residue's atoms are consecutive, and in the residues' order.
struct Model {
  std::vector<Atom> atoms;
  std::vector<Residue> residues;
  std::optional<Cell> cell;
  std::optional<SpaceGroup> group;
  /// A link may name an atom that the model lacks, and then counts for nothing.
  std::vector<Link> links;
  /// The whole sequence of each chain whose file gave one, modelled or not.
  std::map<std::string, std::vector<std::string>> sequences;

  std::span<const Atom> atoms_of(size_t residue) const;
  uint32_t index_of(const Atom& own) const { return static_cast<uint32_t>(&own - atoms.data()); }
  AtomAddress address_of(const Atom& atom) const;
  std::optional<uint32_t> find(const AtomAddress& address) const;
  const Residue& residue_of(const Atom& atom) const { return residues[atom.residue]; }
  /// A label such as "A/GLY 12/CA".
  std::string label(const Atom& atom) const { return residue_of(atom).label() + "/" + atom.name; }
  std::vector<Vec3> positions() const;
  Vec3 centre() const;

  Model moved(const Operation& motion) const;
  /// The atoms for which keeps(index) holds, and their residues.
  template <class Predicate>
  Model only(const Predicate& keeps) const {
    Model part{{}, {}, cell, group, links, sequences};
    for (size_t i = 0, last = SIZE_MAX; i < atoms.size(); ++i) {
      if (!keeps(i)) continue;
      if (atoms[i].residue != last) part.residues.push_back(residue_of(atoms[i]));
      last = atoms[i].residue;
      part.atoms.push_back(atoms[i]);
      part.atoms.back().residue = static_cast<uint32_t>(part.residues.size() - 1);
    }
    return part;
  }
  /// Adds another model's atoms. Its chains are renamed where their names are taken.
  void append(const Model& other);
  /// Adds a residue to a chain, with the number after that chain's highest.
  void add_residue(const std::string& chain, const std::string& name, Residue::Kind kind,
                   std::span<const Atom> own);
};

/// The rigid body of each atom, counted from 0: one for each chain. Waters, ligands and chains of
/// under `min_residues` go with the nearest longer chain; if there is none, all are one body.
std::vector<int> chain_bodies(const Model& model, size_t min_residues);

/// The gradient by a rotation vector, to first order, from the torque on the rotated body.
inline Vec3 gradient_by_rotation(const Vec3& angles, const Vec3& torque) {
  return torque - angles.cross(torque) * 0.5;
}

}  // namespace harker
