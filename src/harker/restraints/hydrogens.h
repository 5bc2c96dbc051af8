// Riding hydrogens: their positions follow from those of the other atoms.
#pragma once

#include "harker/experiment/beam.h"
#include "harker/restraints/topology.h"

namespace harker {

struct RidingHydrogen {
  uint32_t parent = 0;
  /// The vector from the parent, in angstroms.
  Vec3 offset;
};

/// The hydrogens whose places the heavy atoms fix, with methyl groups staggered: not those of
/// hydroxyls, thiols, waters or histidine's nitrogens. X-rays see them at the centre of their
/// electron, and electrons near the nucleus.
std::vector<RidingHydrogen> riding_hydrogens(std::span<const Atom> atoms, const Topology& topology,
                                             Probe probe);

/// The atoms, and then their hydrogens, which take the parent's occupancy, altloc and B factor.
std::vector<Atom> with_hydrogens(std::span<const Atom> atoms,
                                 std::span<const RidingHydrogen> hydrogens);

/// Puts the hydrogens of the `given` model back into the one that was refined without them. Each
/// moves with its parent and that atom's neighbours, and goes if the parent has gone.
Model with_given_hydrogens(const Model& refined, const Topology& topology, const Model& given);

}  // namespace harker
