#pragma once

#include <optional>
#include <vector>

#include "harker/crystal/lattice.h"

namespace harker {

/// The cell and space group that the user gives, if any.
struct KnownCrystal {
  std::optional<Cell> cell;
  std::optional<SpaceGroup> group;

  /// The changes of basis from a reduced cell to the known one, the closest first. A cell that
  /// comes without a group may be centred in any way.
  std::vector<BasisChange> matches(const Cell& reduced) const {
    if (!cell) return {};
    if (group) return matching_bases(reduced, *cell, *group, kKnownCellTolerance);
    for (const char* lattice : {"P1", "C222", "A222", "B222", "I222", "F222", "R3"}) {
      const SpaceGroup centred = SpaceGroup::named(lattice).value_or(SpaceGroup());
      auto changes = matching_bases(reduced, *cell, centred, kKnownCellTolerance);
      if (!changes.empty()) return changes;
    }
    return {};
  }
};

}  // namespace harker
