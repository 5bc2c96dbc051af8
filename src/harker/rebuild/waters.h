#pragma once

#include "harker/rebuild/working_maps.h"

namespace harker {

/// Marks the waters that the data hardly support, or that lie too near other atoms. The refiner's
/// target must be settled, and stays so.
std::vector<bool> doubtful_waters(Refiner& refiner);

/// Adds a water at each peak of the difference map that has a hydrogen-bonding partner and room.
/// Returns their number.
size_t add_waters(Model& model, const UnitCell& crystal, const WorkingMaps& maps);

}  // namespace harker
