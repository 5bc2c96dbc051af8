// The steps from stills to merged intensities.
#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/formats/crystfel/crystfel_stream.h"
#include "harker/formats/dials/dials_expt.h"
#include "harker/formats/reflections/intensity_tables.h"

#include "harker/formats/reflections/mtz.h"
#include "harker/formats/import/still_sets.h"
#include "harker/pipeline/run.h"
#include "harker/pipeline/still_batches.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// So many hits of which none is indexed leave no hope for the rest.
constexpr uint64_t kHopelessHits = 50;
// gemmi holds a whole MTZ in memory, and counts its numbers in 31 bits.
constexpr size_t kMostUnmerged = 100'000'000;

// In frames, at the least.
constexpr size_t kStretch = 25, kMostStretches = 100;

void coarsen(std::vector<StillsReport::Stretch>& stretches) {
  const size_t each = stretches.size() / (kMostStretches + 1) + 1;
  std::vector<StillsReport::Stretch> joined((stretches.size() + each - 1) / each);
  for (size_t n = 0; n < stretches.size(); ++n) {
    auto& sum = joined[n / each];
    sum = {sum.frames + stretches[n].frames, sum.hits + stretches[n].hits,
           sum.indexed + stretches[n].indexed};
  }
  stretches = std::move(joined);
}

// The harvest is one batch's.
void count(const Harvest& harvest, StillsReport& report) {
  const size_t first = report.stretches.size();
  for (size_t done = 0; done < harvest.frames; done += kStretch) {
    report.stretches.push_back({std::min<size_t>(kStretch, harvest.frames - done)});
  }
  report.frames += harvest.frames;
  report.hits += harvest.hits.size();
  report.crystals += harvest.crystals.size();
  for (const Hit& hit : harvest.hits) {
    auto& stretch = report.stretches.at(first + (hit.frame - 1) % kFramesPerBatch / kStretch);
    ++stretch.hits;
    if (hit.indexer.empty()) continue;
    ++stretch.indexed;
    ++report.indexed;
    ++report.indexers[hit.indexer];
  }
}

std::array<double, 6> cell_spread(std::span<const StillCrystal> crystals, const Cell& centre) {
  std::array<double, 6> spread{};
  for (size_t i = 0; i < spread.size(); ++i) {
    std::vector<double> gaps(crystals.size());
    std::ranges::transform(crystals, gaps.begin(), [&](const StillCrystal& c) {
      return std::abs(Cell::of(c.basis).parameters()[i] - centre.parameters()[i]);
    });
    spread[i] = kSigmaPerMad * median(std::move(gaps));
  }
  return spread;
}

}  // namespace

bool Run::has_stills() const {
  const auto is_still = [](const Sweep& sweep) { return sweep.experiment.scan.width == 0; };
  const auto still = std::ranges::find_if(sweeps_, is_still);
  if (still != sweeps_.end() && !std::ranges::all_of(sweeps_, is_still)) {
    throw InputError(still->experiment.images.path,
                     "these frames are stills, and others are of a rotation: process them apart, "
                     "or give --stills");
  }
  return still != sweeps_.end();
}

StillOptions Run::still_options() {
  const StillRequest& request = options_.stills;
  return {.known = options_.known,
          .spots = {.sigma_strong = options_.spot_sigma,
                    .least_pixels = options_.least_spot_pixels.value_or(kLeastStillPixels),
                    .d_min = range().d_min,
                    .d_max = range().d_max,
                    .accelerator = accelerator()},
          .find_shadows = options_.find_shadows,
          .least_spots = request.least_spots,
          .most_crystals = request.most_crystals,
          .indexer = options_.indexer,
          .max_cell = options_.max_cell,
          .refines_geometry = request.refines_geometry,
          .provenance = crystfel_geom() != nullptr ? crystfel_geom()->text : ""};
}

void Run::report_calibration(Experiment& experiment, const Calibration& calibration) {
  const Experiment before = experiment;
  experiment.detector = calibration.detector;
  for (const std::string& text : calibration.notes) note(text);
  report_.sweeps.push_back({experiment});
  if (calibration.indexed == 0 || !options_.stills.refines_geometry) return;
  const Pixels from = before.beam_centre().value_or(Pixels());
  const Pixels to = experiment.beam_centre().value_or(Pixels());
  const Panel& panel = experiment.detector.panels.front();
  note(fmt::format(
      "On {} crystals, the beam centre was refined from {:.2f},{:.2f} to {:.2f},{:.2f} and the "
      "distance from {:.3f} to {:.3f} mm; the spots' r.m.s. misfit went from {:.2f} to {:.2f} "
      "pixels.",
      calibration.indexed, from.x, from.y, to.x, to.y, before.detector.panels.front().distance(),
      panel.distance(), calibration.first_rmsd, calibration.rmsd));
}

void Run::require_crystals(const StillsReport& stills) {
  if (stills.hits == 0) {
    throw NoResult(
        "no_hits",
        fmt::format("None of the {} frames has {} spots. Likely reasons: no crystal met "
                    "the beam; the spots are weak or very small; or the gain is too high. "
                    "Look at a frame, then try --min-spots, --min-spot-size, "
                    "--spot-sigma or --gain.",
                    stills.frames, options_.stills.least_spots));
  }
  if (stills.indexed == 0) {
    throw NoResult(
        "none_indexed",
        fmt::format("None of {} hits could be indexed. Likely reasons: {}; the beam "
                    "centre, distance or wavelength is wrong; or the spots are ice or "
                    "noise. Try {}, --geometry, --beam or --distance.",
                    stills.hits,
                    options_.known.cell ? "the cell or its centring is wrong"
                                        : "the hits have too few spots to show their cell",
                    options_.known.cell ? "without --cell" : "--cell with --space-group"));
  }
  if (4 * stills.indexed < stills.hits) {
    report_.warnings.push_back(
        {"few_hits_indexed",
         fmt::format("Only {} of {} hits were indexed. The rest may be noise or ice (--min-spots), "
                     "or of another cell; or the geometry is still wrong.",
                     stills.indexed, stills.hits)});
  }
}

void Run::process_stills() {
  timed("import", [&](const Progress&) {
    std::vector<StillSet> runs;
    runs.reserve(sweeps_.size());
    for (size_t n = 0; n < sweeps_.size(); ++n) {
      runs.push_back({std::move(sweeps_[n].experiment), images_[n].stills});
    }
    sweeps_.clear();
    report_.sweeps.clear();
    still_sets_ = join_stills(std::move(runs));
  });
  if (options_.step_files) note("Stills have no step files; --stream writes what each gave.");
  const StillOptions options = still_options();
  Ranks* const ranks = options_.ranks;
  StillBatches batches(options_.output / "batches", still_sets_, options, options_.stills.resumes,
                       ranks);
  std::vector<Calibration> calibrations;
  timed("calibrate", [&](const Progress& progress) { calibrations = batches.calibrate(progress); });

  StillsReport sample{.ranks = ranks != nullptr ? ranks->count() : 1};
  StillsReport& report = report_.stills.emplace(sample);
  for (const Calibration& calibration : calibrations) {
    sample.frames += calibration.frames;
    sample.hits += calibration.hits;
    sample.indexed += calibration.indexed;
    if (calibration.lattice && !still_cell_) still_cell_ = calibration.lattice->cell;
  }
  if (sample.indexed == 0 && sample.hits >= kHopelessHits) {
    report = sample;
  } else {
    timed("frames", [&](const Progress& progress) {
      batches.process(progress);
      batches.gather([&](Harvest&& harvest) {
        count(harvest, report);
        const auto hit =
            std::ranges::find_if(harvest.hits, [](const Hit& h) { return !h.indexer.empty(); });
        if (hit != harvest.hits.end() && !report_.pictures.frame) {
          report_.pictures.frame = FramePicture::of(
              still_sets_[hit->set], calibrations[hit->set].mask, *hit, harvest.crystals);
        }
        if (!options_.stills.writes_stream) harvest.hits.clear();
        harvest_.append(std::move(harvest));
      });
    });
  }

  for (size_t n = 0; n < still_sets_.size(); ++n) {
    report_calibration(still_sets_[n].experiment, calibrations[n]);
  }
  coarsen(report.stretches);
  report.resumed = batches.resumed_frames();
  report.unreadable = harvest_.unreadable;
  report.faults = harvest_.faults;
  if (report.unreadable > 0) {
    report_.warnings.push_back(
        {"frames_unreadable",
         fmt::format("{} of {} frames could not be read and were left out; the first: {}",
                     report.unreadable, report.frames, report.faults.front())});
  }
}

void Run::merge_stills() {
  StillsReport& report = report_.stills ? *report_.stills : report_.stills.emplace();
  require_crystals(report);
  const Experiment& first = still_sets_.front().experiment;
  timed("scale", [&](const Progress& progress) {
    merged_stills_ = harker::merge_stills(harvest_.crystals, still_cell_.value_or(Cell()),
                                          {options_.known, reference_ ? &*reference_ : nullptr,
                                           options_.stills.post_refines, first.beam.probe},
                                          progress);
  });
  uniques_ = std::move(merged_stills_.uniques);
  report_.crystal = {uniques_.cell, uniques_.group, merged_stills_.candidates};
  std::ranges::copy(merged_stills_.warnings, std::back_inserter(report_.warnings));
  report.merging = {merged_stills_.partials.size(), merged_stills_.rejected,
                    merged_stills_.reindexed,       merged_stills_.other_indexings,
                    merged_stills_.rocking,         cell_spread(harvest_.crystals, uniques_.cell)};
  for (const size_t n : spread_indices(harvest_.crystals.size(), 3000)) {
    report.cells.push_back(Cell::of(harvest_.crystals[n].basis));
  }
  merge_uniques(first.beam, std::nullopt);

  write_intensities(merged_);
  if (options_.stills.writes_stream) {
    write("indexed.stream", [&](const fs::path& path) {
      write_stream(path, still_sets_, harvest_, uniques_.group, uniques_.cell, crystfel_geom());
    });
  }
  // It may itself have been this run's input.
  const char* name = crystfel_geom() != nullptr ? "geometry.geom" : "geometry.expt";
  if (std::error_code error;
      fs::equivalent(options_.geometry.value_or(""), options_.output / name, error)) {
    return;
  }
  Experiment refined = first;
  refined.scan = {{1, 1}};
  write(name, [&](const fs::path& path) {
    crystfel_geom() != nullptr ? write_whole(path, geom_text(refined, crystfel_geom()))
                               : write_expt(path, {&refined});
  });
}

std::vector<Run::Output> Run::partials_files(const MergedData& merged, double d_min) {
  const Output for_shelx{"unmerged.hkl",
                         [&](const fs::path& path) { write_shelx_hkl(path, merged); }};
  if (merged_stills_.partials.size() > kMostUnmerged) {
    note("There are too many observations for an unmerged.mtz; --stream writes them all.");
    return {for_shelx};
  }
  return {for_shelx, {"unmerged.mtz", [=, this](const fs::path& path) {
                        write_partials_mtz(path, still_sets_, harvest_.crystals,
                                           merged_stills_.partials, uniques_, d_min);
                      }}};
}

}  // namespace harker
