#pragma once

#include "harker/experiment/still_source.h"
#include "harker/formats/crystfel/geom.h"
#include "harker/stills/still.h"

namespace harker {

/// The line of a chunk that has its frame's StillSource::number_in_run.
inline constexpr std::string_view kStreamFrameKey = "header/int/harker/frame";
/// The line that names the master file, in a chunk that names one of its data files.
inline constexpr std::string_view kStreamMasterKey = "header/str/harker/master";

/// The text of a geometry file for the experiment. If `geom` described it, that text is kept, and
/// the refined values follow it.
std::string geom_text(const Experiment& experiment, const CrystfelGeom* geom);

/// Writes a CrystFEL stream of format 2.3, with a chunk for each hit. The intensities are
/// uncorrected, since CrystFEL's merging programs correct them. The header has the first set's
/// geometry.
void write_stream(const std::filesystem::path& path, std::span<const StillSet> sets,
                  const IntegratedStills& integrated, const SpaceGroup& group, const Cell& cell,
                  const CrystfelGeom* geom);

}  // namespace harker
