// A small-molecule structure: the unique atoms of a crystal, with their riding hydrogens.
#pragma once

#include "harker/core/statistics.h"
#include "harker/model/crystal_atoms.h"
#include "harker/model/model.h"

namespace harker {

/// In angstroms.
struct BondRule {
  /// How much longer than the sum of the covalent radii a bond may be.
  double tolerance = 0.4;
  /// Nearer atoms are alternatives.
  double shortest = 0.95;
  double longest = 3.4;
};

struct Molecule {
  struct Site {
    /// Its occupancy is over the order of the site's symmetry, as in SHELX.
    Atom atom;
    int order = 1;
    /// Whether it is too weak for any element, as an atom of a disordered group is.
    bool is_partial = false;
    /// The vectors to its hydrogens, and SHELXL's AFIX code for them.
    std::vector<Vec3> hydrogens;
    int afix = 0;
  };

  /// The sites' atoms, and then the hydrogens, each with the index of its site for a residue.
  std::vector<Atom> all_atoms() const;
  std::vector<Vec3> positions() const;
  /// For each site, the atoms and symmetry mates that it is bonded to.
  std::vector<std::vector<CrystalAtoms::Image>> bonds(const BondRule& rule = {}) const;
  /// The number of each element's atoms in the cell.
  std::map<int, double> contents() const;
  /// Those in Hill's order, for one asymmetric unit or the smallest whole multiple: "C12 H22 O11".
  std::string formula() const;
  /// The number of those in the cell, Z.
  int formula_units() const;
  /// The order of the symmetry at one of all_atoms().
  int order_of(const Atom& atom) const;

  /// Moves atoms that are near a special position onto it, and sets the orders.
  void settle_on_axes();
  /// Chooses the symmetry mates that join the atoms into whole molecules within the cell, sorts
  /// them by element, and names them.
  void gather_and_name();
  /// The mirror image, in the enantiomorphic group if there is one.
  Molecule inverted() const;

  UnitCell crystal{Cell()};
  std::vector<Site> sites;
};

/// A hydrogen's B over its parent's, as is customary.
inline double riding_b_ratio(const Molecule::Site& parent) {
  return parent.hydrogens.size() == 3 || parent.atom.element == kOxygen ? 1.5 : 1.2;
}

struct MoleculeStatistics {
  /// R1 is of the reflections with I over 2 sigma.
  double r1 = kNotMeasured, r1_all = kNotMeasured, wr2 = kNotMeasured,
         goodness_of_fit = kNotMeasured;
  size_t reflections = 0, strong = 0, parameters = 0;
  double d_min = 0, d_max = 0;
  /// The scale on F, and SHELXL's WGHT and EXTI.
  double scale = 1, weight = 0, extinction = 0;
  double highest_peak = kNotMeasured, deepest_hole = kNotMeasured;
};

}  // namespace harker
