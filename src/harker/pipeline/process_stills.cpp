#include "harker/pipeline/process_stills.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/formats/import/still_sets.h"
#include "harker/pipeline/still_batches.h"

namespace harker {
namespace {

// If none of this many hits in the calibration sample is indexed, the other frames are not read.
constexpr uint64_t kHopelessHits = 50;
// An indexing rate under one hit in this many suggests a wrong cell or geometry.
constexpr size_t kFewIndexedOneIn = 4;
// The report plots the hit rate in stretches of at least this many frames, and at most this many.
constexpr size_t kStretchFrames = 25, kMaxStretches = 100;

void count_batch(const IntegratedStills& batch, StillsReport& counts) {
  const size_t first = counts.stretches.size();
  for (size_t done = 0; done < batch.frames; done += kStretchFrames) {
    counts.stretches.push_back({std::min<size_t>(kStretchFrames, batch.frames - done)});
  }
  counts.frames += batch.frames;
  counts.hits += batch.hits.size();
  counts.crystals += batch.crystals.size();
  for (const Hit& hit : batch.hits) {
    auto& stretch = counts.stretches.at(first + (hit.frame - 1) % kFramesPerBatch / kStretchFrames);
    ++stretch.hits;
    stretch.spots += hit.spots.size();
    if (hit.indexer.empty()) continue;
    ++stretch.indexed;
    ++counts.indexed;
    ++counts.indexers[hit.indexer];
  }
}

std::vector<StillSet> still_sets_of(Dataset& dataset, Context& context) {
  const TimedStep step(context, "import");
  std::vector<StillSet> runs;
  runs.reserve(dataset.sweeps.size());
  for (size_t n = 0; n < dataset.sweeps.size(); ++n) {
    runs.push_back({std::move(dataset.sweeps[n].experiment), dataset.records[n].events});
  }
  return join_stills(std::move(runs));
}

}  // namespace

// Two crystals agree in their wavelength, cell and counts, as closely as a stream rounds them, only
// if one is a copy of the other. None of these depends on the indexing.
void drop_repeated_crystals(std::vector<StillCrystal>& crystals, Log& log) {
  constexpr double kCountsRounding = 0.011, kWavelengthRounding = 1e-7, kVolumeRounding = 1e-5;
  const auto strongest = ordered_collect<double>(crystals.size(), 64, [&](auto& found, size_t n) {
    const auto& all = crystals[n].observations;
    found.push_back(all.empty() ? 0 : std::ranges::max(all, {}, &StillObservation::counts).counts);
  });
  const auto are_alike = [&](const StillCrystal& a, const StillCrystal& b) {
    return a.observations.size() == b.observations.size() &&
           std::abs(a.s0.length() / b.s0.length() - 1) < kWavelengthRounding &&
           std::abs(Cell::of(a.basis).volume() / Cell::of(b.basis).volume() - 1) < kVolumeRounding;
  };
  std::vector<size_t> order = spread_indices(crystals.size(), crystals.size());
  std::erase_if(order, [&](size_t n) { return !(strongest[n] > 0); });
  std::ranges::stable_sort(order, {}, [&](size_t n) { return strongest[n]; });
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = i + 1;
         j < order.size() && strongest[order[j]] - strongest[order[i]] < kCountsRounding; ++j) {
      if (!are_alike(crystals[order[i]], crystals[order[j]])) continue;
      crystals[std::max(order[i], order[j])].frame = 0;
      break;
    }
  }
  const size_t count = std::erase_if(crystals, [](const StillCrystal& c) { return c.frame == 0; });
  if (count == 0) return;
  log.warn(
      "duplicate_data",
      fmt::format("{} crystals are on frames that were given twice, and are merged once.", count));
}

void log_unreadable(const StillsReport& counts, Log& log) {
  if (counts.unreadable == 0) return;
  log.warn("frames_unreadable",
           fmt::format("{} of {} frames could not be read and were left out; the first: {}",
                       counts.unreadable, counts.frames, counts.faults.front()));
}

StillOptions still_options(const IntegrationOptions& options, const PriorKnowledge& prior,
                           Accelerator* accelerator) {
  return {.known = prior.crystal,
          .spots = {.sigma_strong = options.spots.sigma_strong,
                    .min_pixels = options.spots.min_pixels.value_or(kMinStillPixels),
                    .d_min = prior.range.d_min,
                    .d_max = prior.range.d_max,
                    .accelerator = accelerator},
          .find_shadows = options.spots.find_shadows,
          .min_spots = options.stills.min_spots,
          .max_crystals = options.stills.max_crystals,
          .indexer = options.indexer,
          .max_cell = options.max_cell,
          .refines_geometry = options.stills.refines_geometry,
          .provenance = prior.crystfel_geom() != nullptr ? prior.crystfel_geom()->text : ""};
}

Experiment calibrated(Experiment experiment, const Calibration& calibration, bool was_refined,
                      Log& log) {
  const Pixels from = experiment.beam_centre().value_or(Pixels());
  const double distance = experiment.detector.panels.front().distance();
  experiment.detector = calibration.detector;
  log.note(calibration.notes);
  if (calibration.indexed == 0 || !was_refined) return experiment;
  const Pixels to = experiment.beam_centre().value_or(Pixels());
  log.note(fmt::format(
      "On {} crystals, the beam centre was refined from {:.2f},{:.2f} to {:.2f},{:.2f} and the "
      "distance from {:.3f} to {:.3f} mm; the spots' r.m.s.d. went from {:.2f} to {:.2f} pixels.",
      calibration.indexed, from.x, from.y, to.x, to.y, distance,
      experiment.detector.panels.front().distance(), calibration.initial_rmsd, calibration.rmsd));
  return experiment;
}

void require_crystals(const StillsReport& stills, const KnownCrystal& known, size_t min_spots,
                      Log& log) {
  if (stills.hits == 0) {
    throw NoResult(
        "no_hits",
        fmt::format("None of the {} frames has {} spots. Likely reasons: no crystal met "
                    "the beam; the spots are weak or very small; or the gain is too high. "
                    "Look at a frame, then try --min-spots, --min-spot-size, "
                    "--spot-sigma or --gain.",
                    stills.frames, min_spots));
  }
  if (stills.indexed == 0) {
    throw NoResult("none_indexed",
                   fmt::format("None of {} hits could be indexed. Likely reasons: {}; the beam "
                               "centre, distance or wavelength is wrong; or the spots are ice or "
                               "noise. Try {}, --geometry, --beam or --distance.",
                               stills.hits,
                               known.cell ? "the cell or its centring is wrong"
                                          : "the hits have too few spots to show their cell",
                               known.cell ? "without --cell" : "--cell with --space-group"));
  }
  if (kFewIndexedOneIn * stills.indexed < stills.hits) {
    log.warn("few_hits_indexed",
             fmt::format("Only {} of {} hits were indexed. The rest may be noise or ice "
                         "(--min-spots), or of another cell; or the geometry is still wrong.",
                         stills.indexed, stills.hits));
  }
}

void coarsen(std::vector<StillsReport::Stretch>& stretches) {
  const size_t each = stretches.size() / (kMaxStretches + 1) + 1;
  std::vector<StillsReport::Stretch> joined((stretches.size() + each - 1) / each);
  for (size_t n = 0; n < stretches.size(); ++n) {
    auto& sum = joined[n / each];
    sum = {sum.frames + stretches[n].frames, sum.hits + stretches[n].hits,
           sum.indexed + stretches[n].indexed, sum.spots + stretches[n].spots};
  }
  stretches = std::move(joined);
}

void add_batch(ProcessedStills& stills, IntegratedStills&& batch,
               std::span<const Calibration> calibrations, bool keeps_hits) {
  count_batch(batch, stills.statistics);
  const auto hit =
      std::ranges::find_if(batch.hits, [](const Hit& h) { return !h.indexer.empty(); });
  if (hit != batch.hits.end() && !stills.picture) {
    stills.picture =
        FramePicture::of(stills.sets[hit->set], calibrations[hit->set].mask, *hit, batch.crystals);
  }
  if (!keeps_hits) batch.hits.clear();
  batch.frame_marks.clear();
  stills.integrated.append(std::move(batch));
}

StillsReport adopt_calibrations(ProcessedStills& stills,
                                std::span<const Calibration> calibrations) {
  StillsReport sample;
  for (const Calibration& calibration : calibrations) {
    sample.frames += calibration.frames;
    sample.hits += calibration.hits;
    sample.indexed += calibration.indexed;
    if (calibration.lattice && !stills.reduced_cell) {
      stills.reduced_cell = calibration.lattice->cell;
    }
  }
  stills.view.set_mask(calibrations.front().mask);
  return sample;
}

bool is_hopeless(const StillsReport& sample) {
  return sample.indexed == 0 && sample.hits >= kHopelessHits;
}

ProcessedStills concluded(ProcessedStills stills, std::span<const Calibration> calibrations,
                          const IntegrationOptions& options, Log& log) {
  if (options.step_files) log.note("Stills have no step files; --stream writes what each gave.");
  drop_repeated_crystals(stills.integrated.crystals, log);
  for (size_t n = 0; n < stills.sets.size(); ++n) {
    Experiment& experiment = stills.sets[n].experiment;
    experiment =
        calibrated(std::move(experiment), calibrations[n], options.stills.refines_geometry, log);
  }
  StillsReport& counts = stills.statistics;
  coarsen(counts.stretches);
  counts.unreadable = stills.integrated.unreadable;
  counts.faults = stills.integrated.faults;
  log_unreadable(counts, log);
  try {
    require_crystals(counts, stills.prior.crystal, options.stills.min_spots, log);
  } catch (const NoResult& failure) {
    log.fail(failure);
  }
  return stills;
}

ProcessedStills process_stills(Dataset dataset, const IntegrationOptions& options,
                               const OutputFolder& folder, Context& context) {
  ProcessedStills stills{dataset.prior, still_sets_of(dataset, context)};
  const StillOptions per_frame = still_options(options, stills.prior, context.accelerator());
  if (options.stills.resumes &&
      adopt_saved_polarization(folder / "batches", stills.sets, per_frame)) {
    context.log.note(fmt::format(
        "The saved batches were made with a polarized fraction of {:g}, which is kept. Leave out "
        "--resume to apply this beam's own.",
        Beam().polarization_fraction));
  }
  StillBatches batches(folder / "batches", stills.sets, per_frame, options.stills.resumes,
                       context.ranks());
  const std::vector<Calibration>& calibrations = [&]() -> auto& {
    const TimedStep step(context, "calibrate");
    return batches.calibrate(step.progress());
  }();
  if (const StillsReport sample = adopt_calibrations(stills, calibrations); is_hopeless(sample)) {
    stills.statistics = sample;
  } else {
    const TimedStep step(context, "frames");
    batches.process(step.progress());
    batches.gather([&](IntegratedStills&& batch) {
      add_batch(stills, std::move(batch), calibrations, options.stills.writes_stream);
    });
  }
  stills.statistics.ranks = context.ranks() != nullptr ? context.ranks()->count() : 1;
  stills.statistics.resumed = batches.resumed_frames();
  context.leave_ranks();
  return concluded(std::move(stills), calibrations, options, context.log);
}

}  // namespace harker
