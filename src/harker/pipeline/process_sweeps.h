#pragma once

#include "harker/pipeline/dataset.h"
#include "harker/pipeline/output_folder.h"

namespace harker {

/// Finds spots, indexes, refines and integrates every rotation sweep. Long sweeps are first tried
/// with the spots of a few wedges. Under MPI only the leader works, and the other ranks get no
/// sweep.
Dataset process_sweeps(Dataset dataset, const IntegrationOptions& options, OutputFolder& folder,
                       Context& context);

}  // namespace harker
