// Takes many sweeps from their frames to integrated reflections, each on its own.
#pragma once

#include "harker/pipeline/dataset.h"

namespace harker {

using SweepStage = std::function<Dataset(Dataset, Context&)>;

/// Runs the stage on each sweep alone, on as many at once as there are threads, and shares them
/// among MPI ranks. The cell that most of a sample have is tried first on all. A sweep that fails
/// or cannot be read is left out. Only the leader gets the results.
Dataset process_many_sweeps(Dataset dataset, const IntegrationOptions& options,
                            const SweepStage& stage, Context& context);

}  // namespace harker
