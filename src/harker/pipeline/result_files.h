// Which files each result goes into, and their names.
#pragma once

#include "harker/pipeline/difference_maps.h"
#include "harker/pipeline/import.h"
#include "harker/pipeline/output_folder.h"
#include "harker/pipeline/results.h"
#include "harker/pipeline/sweep_steps.h"

namespace harker {

/// Writes EXPT_NAME.expt and, unless no rows are wanted, REFL_NAME.refl; nothing without sweeps.
void write_step_files(OutputFolder& folder, const std::vector<Sweep>& sweeps,
                      const std::string& expt_name, const std::string& refl_name, ReflRows rows,
                      Context& context);
void write_predicted(OutputFolder& folder, const PredictedSweeps& predicted, Context& context);

/// Writes the merged and the unmerged intensities, and any more files side by side with them. The
/// data must have been merged.
void write_intensities(OutputFolder& folder, const ReducedData& data, Context& context,
                       const std::vector<OutputFile>& more = {});
/// Writes the intensities, and what goes with them: the sweeps' scaled step files if they are
/// wanted, or the stills' refined geometry and any stream. Nothing, if the data were not merged.
void write_reduced(OutputFolder& folder, const ReducedData& data, bool step_files,
                   Context& context);

/// Writes the placed model and, unless that is wrong, the refined one and its maps.
void write_structure(OutputFolder& folder, const Structure& structure, Context& context,
                     const MergingStatistics* merging = nullptr);

/// Writes the model, the maps and any extrapolated amplitudes, with the prefix before each name.
void write_difference(OutputFolder& folder, const std::string& prefix, const Structure& reference,
                      const DifferenceMap& map, Context& context);

/// Ends a job: writes its report, and puts all the files in place.
Report write_report(const Results& results, const std::string& command, bool with_view,
                    OutputFolder& folder, Context& context);

/// Whether the job got far enough for `harker view` to show its frames.
bool has_view(const Report& report);
/// view.expt and view.json, which refer to the report.
std::vector<OutputFile> view_files(const Report& report);

}  // namespace harker
