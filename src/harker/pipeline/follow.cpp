#include <fmt/core.h>

#include "harker/formats/import/followed_frames.h"
#include "harker/pipeline/import.h"
#include "harker/pipeline/sweep_steps.h"

namespace harker {
namespace {

// Spot finding cannot wait for the whole sweep, so its mask and gain come from the first frames.
constexpr int kOpeningFrames = 12;
// The length of the scan that is assumed when neither the header nor --frames gives its end.
constexpr int kMaxFollowedFrames = 50'000;

void log_early_end(int newest, std::optional<int> last, double patience, Log& log) {
  const std::string text =
      fmt::format("No frame came after number {}, so the sweep ends there.", newest);
  if (!last) {
    log.note(text);
    return;
  }
  log.warn("frames_missing",
           fmt::format("{} {} were expected; --wait gives the writer more than {:g} s.", text,
                       *last, patience));
}

}  // namespace

Dataset follow_images(const std::vector<std::filesystem::path>& inputs, double patience,
                      const ImportOptions& import_options, const SpotFindingOptions& options,
                      Context& context) {
  const PriorKnowledge given = read_prior(import_options, context);
  SweepHeader header = [&] {
    const TimedStep step(context, "wait");
    return await_header(inputs, patience);
  }();
  const auto& wanted = import_options.overrides.frames;
  std::optional<int> last = header.planned_last;
  if (wanted) last = std::min(wanted->last, last.value_or(wanted->last));
  header.warnings.clear();  // frames that are absent now are still to come
  FrameRange& planned = header.experiment.scan.frames;
  planned.last = std::max(planned.first, last.value_or(planned.first + kMaxFollowedFrames));
  Dataset dataset = dataset_of({corrected(std::move(header), import_options, given.geometry.get())},
                               given, context.log);
  if (has_stills(dataset)) {
    throw InputError(dataset.sweeps.front().experiment.images.path,
                     "--follow is for a rotation sweep, and these frames are stills");
  }

  const ResolutionRange range = dataset.prior.range;
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress& progress) {
    Experiment& experiment = sweep.experiment;
    const FollowedFrames source(experiment, last, patience);
    const SweepFrames frames(source, experiment.scan);
    Experiment opening = experiment;
    opening.keep_frames({0, experiment.scan.frames.first + kOpeningFrames - 1});
    const Survey survey = survey_frames(opening, frames, options.find_shadows);
    if (const auto text = survey.note()) context.log.note(*text);
    experiment.detector = opening.detector;
    sweep.spots = find_spots(experiment, frames, survey.mask,
                             spot_options(options, experiment, range, context.accelerator()),
                             last ? progress : Progress());
    if (source.newest() != experiment.scan.frames.last) {
      log_early_end(source.newest(), last, patience, context.log);
      experiment.keep_frames({0, source.newest()});
    }
    record.statistics.count_spots(sweep);
  };
  return for_each_sweep(std::move(dataset), "spots", step, context);
}

}  // namespace harker
