// The stages for frames that are still being collected. docs/live.md has the method.
#pragma once

#include "harker/pipeline/process_stills.h"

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

/// Scaling and merging what has come so far takes longer each time, and changes no result. This
/// allows it while it takes a small part of the time, and nothing else is waiting to be done.
class MergingBudget {
 public:
  /// `amount` is any measure of the data. Returns whether the work was done.
  bool spend(double amount, bool is_idle, const std::function<void()>& work);

 private:
  Stopwatch since_start_;
  double spent_ = 0, seconds_per_amount_ = 0;
};

}  // namespace harker
