#include "harker/formats/import/still_sets.h"
#include "harker/pipeline/arriving.h"
#include "harker/pipeline/still_batches.h"

namespace harker {
namespace {

// Listing the frames anew takes time in proportion to their number, so a long run grows by at least
// this fraction at a time.
constexpr int kGrowthOneIn = 100;

class ArrivingStills {
 public:
  ArrivingStills(const Dataset& dataset, const IntegrationOptions& options, Context& context)
      : frames_(*dataset.records.front().arriving),
        experiment_(dataset.sweeps.front().experiment),
        options_(options),
        context_(context),
        per_frame_(still_options(options, dataset.prior, context.accelerator())),
        stills_{dataset.prior, {StillSet()}} {}

  ProcessedStills process(const std::filesystem::path& folder) && {
    std::optional<StillBatches> batches;
    const StillsReport sample = calibrate(folder, batches);
    if (is_hopeless(sample)) stills_.statistics = sample;
    while (batches && !is_hopeless(sample)) {
      batches->plan(arrival_.has_ended);
      {
        const TimedStep step(context_, "frames");
        batches->process(step.progress());
        batches->gather([&](IntegratedStills&& batch) {
          add_batch(stills_, std::move(batch), calibrations_, options_.stills.writes_stream);
        });
      }
      stills_.statistics.resumed = batches->resumed_frames();
      if (arrival_.has_ended) break;
      publish(stills_.statistics);
      // Batches are of fixed frames, so it does not matter how many are taken at once.
      const int behind = (frames_.newest() - arrival_.last) / kFramesPerBatch;
      const int step = std::max({behind / 2, count() / kGrowthOneIn / kFramesPerBatch, 1});
      take_frames(count() + step * kFramesPerBatch);
    }
    return concluded(std::move(stills_), calibrations_, options_, context_.log);
  }

 private:
  int count() const { return arrival_.last - experiment_.scan.frames.first + 1; }

  void take_frames(int wanted) {
    arrival_ =
        await_frames(frames_, experiment_, experiment_.scan.frames.first - 1 + wanted, context_);
    Experiment so_far = experiment_;
    so_far.keep_frames({0, arrival_.last});
    if (!source_) {
      source_ = frames_.open(so_far);
      experiment_.detector = so_far.detector;
    }
    stills_.sets.front() = stills_of(so_far, source_);
  }

  // Calibrates on the first frames, and on twice as many for as long as those have too few
  // crystals.
  StillsReport calibrate(const std::filesystem::path& folder,
                         std::optional<StillBatches>& batches) {
    const size_t wanted = hits_for_calibration(experiment_.detector);
    for (int frames = kFramesPerBatch;; frames *= 2) {
      try {
        take_frames(frames);
        const TimedStep step(context_, "calibrate");
        calibrations_ =
            batches.emplace(folder, stills_.sets, per_frame_, options_.stills.resumes, nullptr)
                .calibrate(step.progress());
      } catch (const InputError&) {
        // The first frames may all be lost or excluded. Any other fault comes again at the end.
        if (arrival_.has_ended || arrival_.last == 0) throw;
        continue;
      }
      stills_.reduced_cell.reset();
      const StillsReport sample = adopt_calibrations(stills_, calibrations_);
      if (arrival_.has_ended || (sample.hits >= wanted && 4 * sample.indexed >= wanted)) {
        return sample;
      }
      publish(sample);
    }
  }

  void publish(const StillsReport& counts) {
    SeriesStatus* const status = context_.status();
    if (status == nullptr) return;
    ScaledStills so_far{{stills_.prior, stills_.sets, {}, stills_.reduced_cell, counts}};
    ProcessedStills& stills = so_far.stills;
    stills.view = stills_.view;
    stills.sets.front().experiment.detector = calibrations_.front().detector;
    coarsen(stills.statistics.stretches);
    if (stills.reduced_cell && counts.indexed > 0) so_far.crystal = {*stills.reduced_cell};
    Context preview = context_.for_trial();
    status->add(build_report({.reduced = ReducedData{so_far}}, preview));
    status->add_merged(static_cast<double>(stills_.integrated.crystals.size()), [&] {
      stills.integrated.crystals = stills_.integrated.crystals;
      return merge_of(std::move(stills));
    });
  }

  ArrivingFrames& frames_;
  Experiment experiment_;
  const IntegrationOptions& options_;
  Context& context_;
  StillOptions per_frame_;
  std::shared_ptr<const FrameSource> source_;
  Arrival arrival_;
  ProcessedStills stills_;
  std::vector<Calibration> calibrations_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): it has the form of process_stills
ProcessedStills process_arriving_stills(Dataset dataset, const IntegrationOptions& options,
                                        const OutputFolder& folder, Context& context) {
  if (context.ranks() != nullptr) {
    throw InputError("--follow takes stills in one process: run it without mpirun");
  }
  ProcessedStills stills;
  until_settled(*dataset.records.front().arriving, context, [&](Context& attempt) {
    stills = ArrivingStills(dataset, options, attempt).process(folder / "batches");
  });
  return stills;
}

}  // namespace harker
