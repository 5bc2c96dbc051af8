#pragma once

#include "harker/experiment/still_source.h"
#include "harker/formats/crystfel/crystfel_geom.h"
#include "harker/stills/still.h"

namespace harker {

/// A geometry file for the experiment: as changes to the one that described it, if one did.
std::string geom_text(const Experiment& experiment, const CrystfelGeom* geom);

/// A CrystFEL stream of format 2.3, with a chunk for each hit. The counts are as measured, since
/// CrystFEL's merging programs correct them. The header has the first set's geometry.
void write_stream(const std::filesystem::path& path, std::span<const StillSet> sets,
                  const Harvest& harvest, const SpaceGroup& group, const Cell& cell,
                  const CrystfelGeom* geom);

}  // namespace harker
