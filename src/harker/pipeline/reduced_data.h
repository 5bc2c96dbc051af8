// The stage that scales and merges, for sweeps and stills alike.
#pragma once

#include <variant>

#include "harker/pipeline/process_stills.h"
#include "harker/pipeline/scale_sweeps.h"
#include "harker/stills/merge_stills.h"

namespace harker {

struct ScaledStills {
  /// The crystals are reindexed into the space group, if post-refinement gave a result.
  ProcessedStills stills;
  std::optional<CrystalReport> crystal;
  /// Each observation's partiality and scale, by crystal and then by observation.
  std::vector<ScaledPartial> partials;
};

struct MergedIntensities {
  /// The summaries of the unique reflections, which refer to the unmerged observations.
  Uniques uniques;
  MergedData data;
  MergingReport statistics;
  Diagnosis diagnosis;
};

/// Some of the sweeps or stills, merged on the scale and to the resolution of the whole.
struct MergedPart {
  PartReport report;
  MergedData data;
  MergingStatistics statistics;
};

struct ReducedData {
  std::variant<ScaledSweeps, ScaledStills> unmerged;
  /// Null if there is no result, and the log then has the reason.
  std::unique_ptr<MergedIntensities> merged;
  /// Each is empty unless the sweeps have several wavelengths, or the stills conditions.
  std::vector<MergedPart> wavelengths, conditions;

  /// One of these two is null.
  const ScaledSweeps* sweeps() const { return std::get_if<ScaledSweeps>(&unmerged); }
  const ScaledStills* stills() const { return std::get_if<ScaledStills>(&unmerged); }
  const PriorKnowledge& prior() const {
    return sweeps() != nullptr ? sweeps()->dataset.prior : stills()->stills.prior;
  }
};

/// Finds the symmetry, scales, merges and diagnoses. `has_model` spares the user a warning about
/// an indexing ambiguity, which a model will settle.
ReducedData scale_and_merge(ScaledSweeps sweeps, const MergeOptions& options, bool has_model,
                            Context& context);
ReducedData scale_and_merge(ProcessedStills stills, const MergeOptions& options, bool has_model,
                            Context& context);

/// Merges again in a group that differs only in its screw axes, and so in its absences.
ReducedData in_space_group(ReducedData data, const SpaceGroup& group);

}  // namespace harker
