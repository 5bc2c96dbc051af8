#pragma once

#include "harker/stills/merge_stills.h"
#include "harker/stills/partials.h"

namespace harker {

struct PartialScale {
  /// The mean crystal's rocking, and k = 1/wavelength. The rocking width is the stills' Lorentz
  /// factor.
  Rocking rocking;
  double k = 1;
  /// False to average the partials as they were measured.
  bool is_applied = true;
};

/// Fills in the result's unique reflections and partials. The crystals are in the group's cell, to
/// which the change leads from that of the partials.
void summarise(const Partials& partials, std::span<const StillCrystal> crystals,
               const BasisChange& change, const PartialScale& scale, const SpaceGroup& group,
               const Cell& cell, std::span<const uint8_t> conditions, MergedStills& result);

}  // namespace harker
