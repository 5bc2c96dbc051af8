// The chemistry of one kind of residue or ligand, as a monomer library describes it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harker/core/vector.h"

namespace harker {

/// Only the atoms other than hydrogen are listed, since hydrogens ride on them. Restraints name
/// atoms by their index. Lengths are in angstroms, and angles in degrees.
struct Monomer {
  struct Atom {
    std::string name;
    int element = 0, hydrogens = 0;
    /// The position in an ideal conformer, if `has_positions`.
    Vec3 position;
  };
  struct Bond {
    std::array<int, 2> atoms;
    double length, sigma;
    bool is_single = true;
  };
  struct Angle {
    std::array<int, 3> atoms;
    double value, sigma;
  };
  struct Torsion {
    std::array<int, 4> atoms;
    double value, sigma;
    /// The number of minima in a whole turn.
    int period;
  };
  /// The sign of (a - c) . ((b - c) x (d - c)) for the atoms c, a, b and d.
  struct Chirality {
    std::array<int, 4> atoms;
    int sign;
  };
  struct Plane {
    std::vector<int> atoms;
    double sigma;
  };

  /// The index of the atom of this name, or -1.
  int find(std::string_view atom) const;
  std::vector<int> neighbors(int atom) const;
  /// Whether each atom is reached from `second` without crossing its bond to `first`.
  std::vector<bool> side_of(int first, int second) const;
  bool is_in_ring(int first, int second) const { return side_of(first, second)[first]; }
  /// Whether a bond is from a carbonyl's carbon to a nitrogen.
  bool is_amide(int first, int second) const;
  /// Whether two of an atom's branches are alike, so that its hand is only a matter of their names.
  bool is_prochiral(int atom) const;
  /// The number of bonds on the shortest way to each atom.
  std::vector<int> bonds_from(int atom) const;
  static constexpr int kUnconnected = 1 << 20;
  const Bond* bond(int first, int second) const;
  const Angle* angle(int first, int centre, int last) const;

  std::string name;
  std::vector<Atom> atoms;
  std::vector<Bond> bonds;
  std::vector<Angle> angles;
  std::vector<Torsion> torsions;
  std::vector<Chirality> chiralities;
  std::vector<Plane> planes;
  bool has_positions = false;
};

/// Monomers by name.
using MonomerLibrary = std::map<std::string, Monomer, std::less<>>;

/// The amino acids with selenomethionine, the nucleotides of RNA and DNA, and water.
const MonomerLibrary& standard_monomers();

}  // namespace harker
