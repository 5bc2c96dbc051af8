// Makes crystals that other programs have integrated ready for merge_stills.
#pragma once

#include "harker/crystal/known_crystal.h"
#include "harker/stills/still.h"

namespace harker {

struct CommonCell {
  Cell reduced;
  /// The cell on the axes on which the first of its crystals came.
  Cell as_given;
};

/// Reindexes the crystals into one reduced cell: the known one, or else the commonest. Crystals of
/// other cells are removed; NoResult if that is all. There must be a centring letter for each.
CommonCell to_common_cell(std::vector<StillCrystal>& crystals, std::span<const char> centrings,
                          const KnownCrystal& known);

/// Gives each crystal whose rocking curve has no size the one that the excitation errors of all
/// their strong reflections show.
void estimate_rocking(std::span<StillCrystal> crystals);

}  // namespace harker
