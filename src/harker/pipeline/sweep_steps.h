// The steps from a sweep's frames to its integrated reflections, each run on a whole dataset.
#pragma once

#include "harker/integrate/integrate.h"
#include "harker/pipeline/dataset.h"
#include "harker/predict/predict.h"
#include "harker/refine/refine.h"
#include "harker/spots/find_spots.h"

namespace harker {

SpotOptions spot_options(const SpotFindingOptions& options, const Experiment& experiment,
                         const ResolutionRange& range, Accelerator* accelerator);

/// Searches each sweep's wedges, or all of its frames if it has no wedges.
Dataset find_spots(Dataset dataset, const SpotFindingOptions& options, Context& context);
/// Adds a picture of the first sweep's spots, for a job that ends before integration.
Dataset with_picture(Dataset dataset, Context& context);
Dataset index_sweeps(Dataset dataset, const IntegrationOptions& options, Context& context);
RefineOptions refine_options(const Sweep& sweep, bool scan_varying);
Dataset refine_sweeps(Dataset dataset, bool scan_varying, Context& context);

struct FittedSweep {
  ProfileModel profile;
  IntegratedFrames frames;
};
/// Completes an integration that was begun while the frames arrived. It gives nothing if the sweep,
/// as it has now been refined, must be integrated anew.
using EarlierFit = std::function<std::optional<FittedSweep>(const Sweep&, const SweepImages&,
                                                            const IntegrateOptions&, Log&)>;
/// Replaces each sweep's spots by its integrated reflections.
Dataset integrate_sweeps(Dataset dataset, const IntegrationOptions& options, Context& context,
                         const EarlierFit& earlier = {});

struct PredictedSweeps {
  /// Its reflections have positions and partialities, and no intensities.
  Dataset dataset;
  /// Each sweep's partials by frame. The list is empty unless the options ask for them.
  std::vector<std::vector<Partial>> partials;
};
PredictedSweeps predict_sweeps(Dataset dataset, const PredictionOptions& options, Context& context);

}  // namespace harker
