// The stage that reads integrated stills, and the choice among stills from any source.
#pragma once

#include "harker/formats/import/conditions.h"
#include "harker/pipeline/process_stills.h"

namespace harker {

/// Whether the inputs of `scale` are stills. The first that can be read decides.
bool are_integrated_stills(const std::vector<std::filesystem::path>& inputs);

/// The inputs are CrystFEL streams, pairs of DIALS's files, or output folders of `process`. One
/// that cannot be used is left out with a warning, unless no other can be.
ProcessedStills import_integrated_stills(const std::vector<std::filesystem::path>& inputs,
                                         const ImportOptions& options, Context& context);

/// Labels the crystals, and removes those that have no condition.
ProcessedStills with_conditions(ProcessedStills stills, const Conditions& conditions, Log& log);

}  // namespace harker
