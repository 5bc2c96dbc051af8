#include <utility>

#include "harker/formats/dials_refl.h"
#include "harker/formats/mtz.h"
#include "harker/index/index.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/learn_profile.h"
#include "harker/pipeline/run.h"
#include "harker/refine/refine.h"
#include "harker/spots/find_spots.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

CrystalReport as_modelled(const Sweep& sweep) {
  const Crystal& crystal = sweep.experiment.indexed_crystal();
  return {crystal.group.laue_group().symmetrized(crystal.cell()), crystal.group, {crystal.group}};
}

// The lattice of an earlier sweep helps a later one, which may still turn out to be another's.
IndexResult index_like(const Sweep& sweep, const IndexOptions& options,
                       const std::optional<Cell>& earlier) {
  if (earlier && !options.known.cell) {
    try {
      return index_sweep(
          sweep, {{earlier, SpaceGroup()}, options.indexer, options.max_cell, options.accelerator});
    } catch (const NoResult&) {
      return index_sweep(sweep, options);
    }
  }
  return index_sweep(sweep, options);
}

}  // namespace

void Run::find_spots() {
  each_sweep("spots", [&](size_t n, const Progress& progress) {
    const Images& images = images_of(n);
    const int usual_pixels =
        sweeps_[n].experiment.scan.width > 0 ? SpotOptions().least_pixels : kLeastStillPixels;
    const SpotOptions options{.sigma_strong = options_.spot_sigma,
                              .least_pixels = options_.least_spot_pixels.value_or(usual_pixels),
                              .d_min = range().d_min,
                              .d_max = range().d_max,
                              .accelerator = accelerator()};
    sweeps_[n].spots =
        harker::find_spots(sweeps_[n].experiment, *images.frames, images.mask, options, progress);
    report_of(n).spots = sweeps_[n].spots.size();
  });
}

void Run::index() {
  std::optional<Cell> earlier;
  each_sweep("index", [&](size_t n, const Progress&) {
    IndexResult result = index_like(
        sweeps_[n], {options_.known, options_.indexer, options_.max_cell, accelerator()}, earlier);
    sweeps_[n] = std::move(result.sweep);
    const Crystal& crystal = sweeps_[n].experiment.indexed_crystal();
    report_of(n).indexing = {sweeps_[n].spots.size(), result.indexed, crystal,       result.rmsd,
                             result.indexer,          result.reason,  result.bravais};
    for (const Warning& warning : result.warnings) warn(places_[n], warning);
    if (!earlier && !options_.known.group) earlier = crystal.cell();
  });
  report_.crystal = as_modelled(sweeps_.front());
}

void Run::refine() {
  each_sweep("refine", [&](size_t n, const Progress&) {
    Sweep& sweep = sweeps_[n];
    size_t indexed = std::ranges::count_if(sweep.spots, &Spot::is_indexed);
    RefineResult result;
    // A crystal that moves along the scan indexes spots that a fixed one could not.
    for (int round = 0; round < 3; ++round) {
      result =
          harker::refine(sweep.experiment, sweep.spots, {.scan_varying = options_.scan_varying});
      sweep.experiment = result.experiment;
      result.mark(sweep.spots);
      const size_t before = std::exchange(indexed, assign_indices(sweep.experiment, sweep.spots));
      if (100 * indexed < 102 * before) break;
    }
    report_of(n).refinement = {indexed, result.used.size(), result.outliers.size(), result.rmsd,
                               !sweep.experiment.indexed_crystal().scan_points.empty()};
    if (!result.converged) {
      warn(places_[n], {"refinement_not_converged",
                        "Refinement had not settled when it stopped; the model may be poor."});
    }
  });
  report_.crystal = as_modelled(sweeps_.front());
}

void Run::predict() {
  const PredictionRequest& request = options_.prediction;
  const bool with_partials = request.write_partials || request.most_per_frame;
  std::vector<std::vector<Partial>> partials(sweeps_.size());
  each_sweep("predict", [&](size_t n, const Progress&) {
    const Experiment& experiment = sweeps_[n].experiment;
    const RockingCurve curve(request.mosaicity
                                 ? radians(*request.mosaicity)
                                 : experiment.widths.value_or(SpotWidths()).mosaicity);
    if (!request.mosaicity && !experiment.widths) {
      note("There is no mosaic spread (--mosaicity), so the rocking curves are sharp.");
    }
    const auto predictions = predict_reflections(
        experiment,
        {curve, request.cutoff, request.least_zeta, range().d_min, range().d_max, accelerator()});
    for (const Prediction& p : predictions) {
      const double share =
          curve.slice((p.frames.first - 1 - p.z) / p.sigma_z, (p.frames.last - p.z) / p.sigma_z)
              .share;
      sweeps_[n].reflections.push_back({.predicted = p, .partiality = static_cast<float>(share)});
    }
    report_of(n).predictions = predictions.size();
    if (!with_partials) return;
    for (const auto& frame :
         partials_by_frame(experiment, curve, predictions, request.most_per_frame, accelerator())) {
      partials[n].insert(partials[n].end(), frame.begin(), frame.end());
    }
  });
  report_.crystal = as_modelled(sweeps_.front());
  write("predicted.refl", [&](const fs::path& path) { write_predictions(path, sweeps_); });
  if (with_partials) {
    write("partials.refl", [&](const fs::path& path) { write_partials(path, sweeps_, partials); });
  }
}

void Run::integrate() {
  each_sweep("integrate", [&](size_t n, const Progress& progress) {
    Experiment& experiment = sweeps_[n].experiment;
    experiment.indexed_crystal();
    Images& images = images_of(n);
    const ProfileModel model = learn_profile(experiment, sweeps_[n].spots, *images.frames,
                                             images.mask, stage_of(progress, 0, 0.2));
    sweeps_[n].spots = std::vector<Spot>();
    sweeps_[n].reflections = harker::integrate(experiment, model, *images.frames, images.mask,
                                               {range().d_min, range().d_max, accelerator()},
                                               stage_of(progress, 0.2, 1));
    const SpotWidths widths = gaussian_widths(experiment, model);
    experiment.widths = widths;
    IntegrationReport found{.predicted = sweeps_[n].reflections.size(),
                            .references = model.references,
                            .widths = widths};
    for (const Reflection& r : sweeps_[n].reflections) {
      ++found.failures[static_cast<size_t>(r.failure)];
    }
    found.integrated = found.failures[static_cast<size_t>(Failure::none)];
    report_of(n).integration = found;
    // Unless some reflections rise and fall within the scan, nothing shows how wide they are.
    if (experiment.scan.frames.count() < 3 || experiment.scan.span() < 6 * widths.mosaicity) {
      warn(places_[n], {"scan_too_short",
                        "Few reflections lie whole within these frames, so their partialities and "
                        "intensities are rough."});
    }
  });
  report_.crystal = as_modelled(sweeps_.front());
}

void Run::find_symmetry() {
  timed("symmetry", [&](const Progress&) {
    SymmetryResult result = harker::find_symmetry(sweeps_, {options_.known, range()});
    result.apply(sweeps_);
    report_.crystal = {mean_cell(sweeps_), result.group, result.candidates};
    report_.warnings.insert(report_.warnings.end(), result.warnings.begin(), result.warnings.end());
    report_.symmetry = std::move(result);
  });
}

void Run::write_intensities(MergedData& merged) {
  if (reference_) adopt_free_flags(*reference_, merged);
  write("merged.mtz", [&](const fs::path& path) {
    write_merged_mtz(path, merged.group, merged.cell, merged.wavelength, merged.reflections);
  });
  const double d_min = report_.merging.value_or(MergingReport()).limit.d_min;
  if (report_.stills) {
    write_still_partials(d_min);
    return;
  }
  write("unmerged.mtz",
        [&](const fs::path& path) { write_unmerged_mtz(path, sweeps_, scaled_, d_min); });
}

void Run::merge_uniques(double wavelength, const std::optional<ErrorModel>& errors) {
  timed("merge", [&](const Progress&) {
    const ResolutionLimit limit = options_.range.d_min
                                      ? ResolutionLimit{*options_.range.d_min, "given"}
                                      : resolution_limit(uniques_);
    merged_ = {uniques_.group, uniques_.cell, wavelength, merge(uniques_, limit.d_min)};
    if (merged_.reflections.empty()) {
      throw NoResult("no_intensities", "No reflection lies within the resolution limits.");
    }
    report_.merging = {merging_statistics(uniques_, limit.d_min, options_.anomalous), limit, errors,
                       options_.anomalous};
  });
}

void Run::scale_and_merge(bool with_step_files) {
  ScaleResult& scaled = scaled_;
  timed("scale", [&](const Progress&) { scaled = scale(sweeps_, {range(), options_.anomalous}); });
  for (size_t n = 0; n < sweeps_.size(); ++n) report_of(n).scales = scaled.frames[n];
  if (!scaled.errors_are_fitted) {
    report_.warnings.push_back(
        {"too_few_repeats",
         "Too few reflections were measured twice to fit scales and errors well. "
         "The sigmas are from counting, with 3% added."});
  } else if (!scaled.converged) {
    report_.warnings.push_back(
        {"scaling_not_converged",
         "Scaling had not settled when it stopped; look at the scales by frame."});
  }

  uniques_ = uniques_of(scaled);
  merge_uniques(sweeps_.front().experiment.beam.wavelength,
                scaled.errors_are_fitted ? std::optional(scaled.errors) : std::nullopt);
  write_intensities(merged_);
  if (!with_step_files) return;
  write("scaled.refl", [&](const fs::path& path) { write_integrated(path, sweeps_, &scaled); });
  save("scaled", "", Rows::none);
}

}  // namespace harker
