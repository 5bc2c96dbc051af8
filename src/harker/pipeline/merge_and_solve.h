// All that follows integration, for `process` and `scale` alike: sorting, merging, the model, the
// differences between conditions, and their files.
#pragma once

#include "harker/formats/import/conditions.h"
#include "harker/pipeline/output_folder.h"
#include "harker/pipeline/results.h"

namespace harker {

struct MergeJob {
  const Options& options;
  /// Empty if there is no model to place.
  std::optional<ModelInputs> models;
  bool writes_step_files = false;
  std::optional<Conditions> conditions;
  std::optional<AbInitioInputs> ab_initio;
};

/// The results are those of the largest cluster. Each of the others gets a folder with a report.
Results merge_and_solve(Dataset dataset, const MergeJob& job, OutputFolder& folder,
                        Context& context);
Results merge_and_solve(ProcessedStills stills, const MergeJob& job, OutputFolder& folder,
                        Context& context);

}  // namespace harker
