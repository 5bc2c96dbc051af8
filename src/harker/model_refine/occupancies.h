// Which occupancies are refined, and the atoms that lie on symmetry axes.
#pragma once

#include "harker/restraints/topology.h"

namespace harker {

/// Alternatives that share a site: conformers, or a ligand and its absence. Their occupancies and
/// that of a vacancy add up to `total`.
struct OccupancyGroup {
  struct Conformer {
    std::vector<uint32_t> atoms;
    double occupancy = 0;
  };
  std::vector<Conformer> conformers;
  double total = 1, vacancy = 0;
};

/// An atom on a special position.
struct SpecialPosition {
  uint32_t atom;
  /// The order of the site's symmetry.
  int order;
  /// The mean of the site's operations, which projects onto it.
  Operation projection;
};

/// The symmetry of the operations that move a point by under `limit`, in angstroms. `atom` is 0.
SpecialPosition site_symmetry(const Vec3& position, const UnitCell& crystal, double limit);
std::vector<SpecialPosition> special_positions(const Model& model, const UnitCell& crystal);

/// One group for each bonded run of alternative conformations, and one for each ligand, ion or
/// water that is only partly there.
std::vector<OccupancyGroup> occupancy_groups(const Model& model, const Topology& topology,
                                             std::span<const SpecialPosition> special);

}  // namespace harker
