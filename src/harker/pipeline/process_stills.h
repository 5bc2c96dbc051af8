// The steps from still frames to their crystals' partial intensities.
#pragma once

#include "harker/pipeline/dataset.h"
#include "harker/pipeline/output_folder.h"
#include "harker/stills/calibrate.h"

namespace harker {

struct ProcessedStills {
  PriorKnowledge prior;
  /// The stills by geometry, each set with its refined detector.
  std::vector<StillSet> sets;
  /// It keeps the hits and their spots only if a stream is to be written.
  IntegratedStills integrated;
  /// The reduced cell in which the crystals are indexed.
  std::optional<Cell> reduced_cell;
  StillsReport statistics;
  std::optional<FramePicture> picture;
  SweepView view;
  /// Each crystal's condition, as an index into the names. Both are empty without conditions.
  std::vector<uint8_t> conditions;
  std::vector<std::string> condition_names;
};

/// Calibrates the detector on a sample of the stills, and then finds spots on, indexes and
/// integrates every one. Under MPI the ranks share the batches, and the leader gets all crystals.
ProcessedStills process_stills(Dataset dataset, const IntegrationOptions& options,
                               const OutputFolder& folder, Context& context);

// The parts of that stage, which stills that are still arriving share.

/// Takes the cell and the mask, and returns the counts of the calibration's sample.
StillsReport adopt_calibrations(ProcessedStills& stills, std::span<const Calibration> calibrations);
/// Whether so many hits of the sample could not be indexed that the other frames need not be read.
bool is_hopeless(const StillsReport& sample);
void add_batch(ProcessedStills& stills, IntegratedStills&& batch,
               std::span<const Calibration> calibrations, bool keeps_hits);
/// Joins the stretches, so that there are few enough to plot.
void coarsen(std::vector<StillsReport::Stretch>& stretches);
/// Gives the sets their refined detectors, and logs what the frames gave.
ProcessedStills concluded(ProcessedStills stills, std::span<const Calibration> calibrations,
                          const IntegrationOptions& options, Log& log);

void drop_repeated_crystals(std::vector<StillCrystal>& crystals, Log& log);
void log_unreadable(const StillsReport& counts, Log& log);

StillOptions still_options(const IntegrationOptions& options, const PriorKnowledge& prior,
                           Accelerator* accelerator);

/// Gives the experiment its calibrated detector, and logs what changed.
Experiment calibrated(Experiment experiment, const Calibration& calibration, bool was_refined,
                      Log& log);

/// NoResult, with advice, unless some stills were indexed. Warns if few of the hits were.
void require_crystals(const StillsReport& stills, const KnownCrystal& known, size_t min_spots,
                      Log& log);

}  // namespace harker
