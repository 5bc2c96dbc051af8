// The stereochemical restraints of a whole model, from its monomers and their links.
#pragma once

#include "harker/crystal/unit_cell.h"
#include "harker/model/model.h"
#include "harker/restraints/monomer.h"

namespace harker {

/// Lengths are in angstroms and angles in radians. Atoms are indices into a model that has no
/// hydrogens.
struct Topology {
  struct Distance {
    std::array<uint32_t, 2> atoms;
    double length, sigma;
    /// The operation that brings the second atom to the first, if it is a symmetry mate's.
    std::optional<Operation> mate;
  };
  struct Angle {
    std::array<uint32_t, 3> atoms;
    double value, sigma;
  };
  struct Torsion {
    std::array<uint32_t, 4> atoms;
    double value, sigma;
    int period;
  };
  /// The chiral volume about the first atom, in A^3.
  struct Chirality {
    std::array<uint32_t, 4> atoms;
    double volume;
  };
  struct Plane {
    std::vector<uint32_t> atoms;
    double sigma;
  };
  /// CA, C and O of one residue, and N and CA of the next, in one conformation.
  struct Peptide {
    uint32_t first_ca, c, o, n, second_ca;
    bool is_cis;
  };

  std::vector<Distance> bonds;
  std::vector<Angle> angles;
  std::vector<Torsion> torsions;
  std::vector<Chirality> chiralities;
  std::vector<Plane> planes;
  /// The distances that hold atoms with no dictionary, and metals' ligands, as they started.
  std::vector<Distance> held;
  std::vector<Peptide> peptides;
  /// Each atom's bonded atoms, in all conformations and without symmetry mates.
  std::vector<std::vector<uint32_t>> neighbors;
  /// The hydrogens that each atom carries; 0 where a missing neighbour leaves their places open.
  std::vector<uint8_t> hydrogens;
  /// The residues that have atoms which no dictionary describes.
  std::vector<uint32_t> undescribed;
};

/// The restraints on a model without hydrogens. Atoms that the library does not describe are held
/// to their geometry in `start`, which has a position for each atom.
Topology topology_of(const Model& model, const UnitCell& crystal, const MonomerLibrary& library,
                     std::span<const Vec3> start);

/// What shows that the model's residues of this monomer's name are another compound, if anything.
std::optional<std::string> contradiction(const Model& model, const Monomer& monomer);

/// Adds the links that the coordinates show and the file does not list: disulphides, and bonds that
/// take the place of a ligand's absent atom, as in a glycan. Returns their number.
size_t add_evident_links(Model& model, const UnitCell& crystal, const MonomerLibrary& library);

}  // namespace harker
