// Conventional cells for a Laue group that is known in a reduced basis.
#pragma once

#include <optional>
#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/crystal/space_group.h"

namespace harker {

/// A space group, and the change of basis from a reduced cell to the cell in which it is written.
struct Setting {
  SpaceGroup group;
  BasisChange change;
};

/// Every setting of any of the groups that has this Laue group and lattice, by group number. For
/// one group the most conventional cell comes first: short edges in rising order, an obtuse beta.
std::vector<Setting> settings_of(const LaueGroup& laue, const Cell& reduced,
                                 const std::vector<SpaceGroup>& groups = SpaceGroup::all());

/// Every setting of this group on a lattice that has its symmetry, to an obliquity of `tolerance`
/// degrees. Given the user's cell too, only the settings that resemble it count, the closest first.
std::vector<Setting> settings_for(const SpaceGroup& group, const std::optional<Cell>& cell,
                                  const Cell& reduced, double tolerance);

/// The same symmetry on other axes, which are given from the reduced cell; empty unless that makes
/// one of the tabulated settings.
std::optional<Setting> on_axes(const Setting& setting, const BasisChange& axes);

/// The Laue group of a setting, in the reduced basis that it starts from.
LaueGroup reduced_laue_group(const Setting& setting);

/// The conventional setting of the symmorphic Sohncke group, such as P 4 2 2 or C 1 2 1.
Setting symmorphic_setting_of(const LaueGroup& laue, const Cell& reduced);

/// Whether this is the full symmetry of some lattice, and so stands for a Bravais lattice.
bool is_holohedry(const Setting& setting);

}  // namespace harker
