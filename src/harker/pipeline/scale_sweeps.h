// The steps that put integrated sweeps into one space group and on one scale.
#pragma once

#include "harker/pipeline/dataset.h"

namespace harker {

struct ScaledSweeps {
  /// The sweeps, reindexed into the space group if that was found.
  Dataset dataset;
  /// These are empty if their step failed or was not run.
  std::optional<SymmetryResult> symmetry;
  std::unique_ptr<ScaleResult> scales;
};

/// Finds the space group and reindexes the sweeps into it, and does not scale them. With `repairs`,
/// sweeps whose cell is unlike that of most are left out.
ScaledSweeps symmetrize_sweeps(Dataset dataset, bool repairs, Context& context);

/// Finds the space group, and fits the scales and the error model.
ScaledSweeps symmetrize_and_scale(Dataset dataset, const MergeOptions& options, Context& context);

/// Does that unless it is done, and then leaves out the sweeps, frames and reflections that are
/// at fault.
ScaledSweeps scale_sweeps(ScaledSweeps scaled, const MergeOptions& options, Context& context);

}  // namespace harker
