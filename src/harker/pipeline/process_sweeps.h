#pragma once

#include "harker/pipeline/dataset.h"
#include "harker/pipeline/output_folder.h"
#include "harker/pipeline/sweep_steps.h"

namespace harker {

/// Finds spots, indexes, refines and integrates every rotation sweep. Long sweeps are first tried
/// with the spots of a few wedges. Under MPI only the leader works, and the other ranks get no
/// sweep.
Dataset process_sweeps(Dataset dataset, const IntegrationOptions& options, OutputFolder& folder,
                       Context& context);

/// Refines and integrates with the indexed spots of a few wedges, which spares most frames one
/// reading. Empty if any sweep fails, or shows something that wedges could have missed.
std::optional<Dataset> process_from_wedges(Dataset dataset, const IntegrationOptions& options,
                                           Context& context, const EarlierFit& earlier = {});

}  // namespace harker
