// The stereochemical figures of a "Table 1", and the places that spoil them.
#pragma once

#include "harker/core/statistics.h"
#include "harker/restraints/hydrogens.h"

namespace harker {

/// R.m.s. deviations from the targets, in angstroms and degrees, and in sigmas.
struct GeometryDeviations {
  double bonds = kNotMeasured, angles = kNotMeasured;
  /// An outlier counts here as five sigmas, so that one bad residue does not speak for the model.
  double bond_z = kNotMeasured, angle_z = kNotMeasured;
  size_t bond_count = 0, angle_count = 0;
};

GeometryDeviations deviations_of(std::span<const Vec3> positions, const Topology& topology);

/// Something about a residue that deserves a look, such as "Ramachandran outlier".
struct ResidueFlag {
  uint32_t residue;
  std::string reason;
};

struct GeometryCheck {
  GeometryDeviations deviations;
  /// The numbers of residues in the favoured, allowed and other regions of the Ramachandran plot.
  std::array<size_t, 3> ramachandran{};
  /// The pairs of atoms, riding hydrogens included, that overlap by 0.4 A or more (Word et al.
  /// 1999, J. Mol. Biol. 285, 1711), and their number for 1,000 atoms.
  size_t clashes = 0;
  double clashscore = kNotMeasured;
  size_t inverted_centres = 0;
  std::vector<ResidueFlag> flags;
};

/// The model has no hydrogens.
GeometryCheck check_geometry(const Model& model, const Topology& topology, const UnitCell& crystal);

}  // namespace harker
