// The stages for frames that are still being collected. docs/live.md has the method.
#pragma once

#include "harker/pipeline/results.h"
#include "harker/pipeline/series_status.h"

namespace harker {

/// As process_sweeps and process_stills, for the dataset of import_arriving. They keep pace with
/// the frames, and publish what those give so far.
Dataset process_arriving_sweep(Dataset dataset, const IntegrationOptions& options,
                               OutputFolder& folder, Context& context);
ProcessedStills process_arriving_stills(Dataset dataset, const IntegrationOptions& options,
                                        const OutputFolder& folder, Context& context);

/// Waits for the frames of the scan up to `number`. The scan's last frame counts as an end. An
/// InputError if the series has ended before its first.
Arrival await_frames(ArrivingFrames& frames, const Experiment& experiment, int number,
                     Context& context);

/// Runs an attempt, and again if a frame has come that it had given up. Only the last is logged.
void until_settled(ArrivingFrames& frames, Context& context,
                   const std::function<void(Context&)>& attempt);

/// The work of merging the sweep or the stills so far, with no repairs.
template <class Integrated>
BackgroundMerge::Work merge_of(Integrated so_far) {
  return [held = std::make_shared<Integrated>(std::move(so_far))](Context& context) {
    return build_report(
        {.reduced = scale_and_merge(std::move(*held), {.repairs = false}, true, context)}, context);
  };
}

}  // namespace harker
