#pragma once

#include "harker/pipeline/ab_initio.h"
#include "harker/pipeline/index_stills.h"
#include "harker/pipeline/structure.h"

namespace harker {

/// What a job's stages gave. A job sets those that it ran, also where they ended in a failure.
struct Results {
  /// The sweeps of a job that ends before the space group is sought.
  std::optional<Dataset> dataset;
  std::optional<IndexedStills> indexed_stills;
  std::optional<ReducedData> reduced;
  std::optional<Structure> structure;
  /// The first is the cluster of these results, which fill in the rest of its entry.
  std::vector<ClusterReport> clusters;
  std::optional<DifferenceReport> difference;
  std::optional<AbInitioResult> ab_initio;
};

/// Makes the report from the results, the log and the device's record. The list of files is left
/// to the caller.
Report build_report(const Results& results, Context& context);

}  // namespace harker
