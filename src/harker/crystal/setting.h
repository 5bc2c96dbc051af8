// Conventional cells for a Laue group that is known in a reduced basis.
#pragma once

#include <optional>
#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/crystal/space_group.h"

namespace harker {

/// A space group, and the way from a reduced cell to the cell in which it is written.
struct Setting {
  SpaceGroup group;
  BasisChange change;
};

/// Every way to lay one of the groups onto a lattice with this Laue group. They come by group
/// number; for one group the most conventional cell (short edges in rising order, an obtuse beta)
/// comes first.
std::vector<Setting> settings_of(const LaueGroup& laue, const Cell& reduced,
                                 const std::vector<SpaceGroup>& groups = SpaceGroup::all());

/// Every way to lay this group onto a lattice whose metric has its symmetry to within `tolerance`
/// degrees. Given the user's cell too, only the ways that resemble it, the closest first.
std::vector<Setting> settings_for(const SpaceGroup& group, const std::optional<Cell>& cell,
                                  const Cell& reduced, double tolerance);

/// The Laue group of a setting, in the reduced basis that it starts from.
LaueGroup reduced_laue_group(const Setting& setting);

/// The conventional setting of the group with rotations only, such as P 4 2 2 or C 1 2 1.
Setting plain_setting_of(const LaueGroup& laue, const Cell& reduced);

/// Whether this is the full symmetry of some lattice, and so stands for a Bravais lattice.
bool is_holohedry(const Setting& setting);

}  // namespace harker
