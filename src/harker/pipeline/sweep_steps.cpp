#include "harker/pipeline/sweep_steps.h"

#include <fmt/core.h>

#include <utility>

#include "harker/core/parallel.h"
#include "harker/formats/import/images.h"
#include "harker/index/blank_frames.h"
#include "harker/index/lattice_relation.h"
#include "harker/index/other_lattices.h"
#include "harker/index/refine_sweep.h"
#include "harker/integrate/confirm_rings.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/learn_profile.h"
#include "harker/pipeline/flaw_warnings.h"
#include "harker/pipeline/sweep_warnings.h"
#include "harker/spots/modules.h"
#include "harker/stills/still_options.h"

namespace harker {
namespace {

// A weak reflection's weight goes as the square of its lattice's strength. A weaker lattice than
// this adds about 2%, and what it alone measures is seven times as noisy as the rest.
constexpr double kMinMergedStrength = 0.15;
// The part of integration's progress bar that learning the reference profiles takes.
constexpr double kProfileProgress = 0.2;

// Opens and surveys the frames, unless an earlier step has.
SweepImages& images_of(Sweep& sweep, SweepRecord& record, bool find_shadows, Log& log) {
  if (record.images) return *record.images;
  std::shared_ptr<const FrameSource> source = record.events;
  if (record.arriving) source = record.arriving->open(sweep.experiment);
  if (!source) source = open_frames(sweep.experiment);
  record.images = std::make_shared<SweepImages>(std::move(source), sweep.experiment, find_shadows);
  const Survey& survey = record.images->survey;
  for (Panel& panel : sweep.experiment.detector.panels) {
    if (panel.modules.empty()) panel.modules = find_modules(panel, survey.mask);
  }
  record.statistics.shadowed_pixels = survey.shadowed_pixels;
  record.statistics.hot_pixels = survey.hot_pixels;
  if (record.position == 0) record.statistics.view.set_mask(survey.mask);
  log_survey(survey, record.position, log);
  return *record.images;
}

std::optional<FramePicture> picture_of(const Sweep& sweep, const SweepRecord& record) {
  return FramePicture::of(sweep, record.position, record.images->frames,
                          record.images->survey.mask);
}

// The cell of an earlier sweep helps a later one, which may still be of another crystal form.
IndexResult index_like(const Sweep& sweep, const IndexOptions& options,
                       const std::optional<Cell>& earlier) {
  if (!earlier || options.known.cell) return index_sweep(sweep, options);
  try {
    IndexOptions alike = options;
    alike.known = {earlier, options.known.group.value_or(SpaceGroup())};
    return index_sweep(sweep, alike);
  } catch (const NoResult&) {
    return index_sweep(sweep, options);
  }
}

Sweep without_blank_frames(Sweep sweep, const SweepRecord& record, Log& log) {
  // Spots from wedges cannot tell what lies between the wedges.
  if (!sweep.wedges.empty()) return sweep;
  const std::vector<FrameRange> blank = find_blank_frames(sweep, record.images->frames);
  if (blank.empty()) return sweep;
  return without_frames(
      std::move(sweep), record, blank,
      {"blank_frames",
       fmt::format("Frames {} show next to none of the crystal's spots, and were left "
                   "out. The crystal may have left the beam: check its centring.",
                   ranges_text(blank))},
      log);
}

Sweep without_outlier_frames(Sweep sweep, const SweepRecord& record,
                             const FrameConditions& conditions, Log& log) {
  const std::vector<FrameRange> ranges = runs_of(conditions.outlier_frames);
  if (ranges.empty()) return sweep;
  return without_frames(
      std::move(sweep), record, ranges,
      {"outlier_frames",
       fmt::format("The background of frames {} is quite unlike that of their neighbours, so they "
                   "were left out. They may be tracking images, or the shutter was shut.",
                   ranges_text(ranges))},
      log);
}

// Makes a sweep of each other lattice that has the crystal's cell, and is a twin or strong enough.
// Any other, such as salt's, has been fitted only to keep its spots out of the rest.
void add_other_lattices(const Sweep& sweep, const SweepRecord& record,
                        std::vector<std::vector<Reflection>>& reflections, Dataset& lattices) {
  const Experiment& experiment = sweep.experiment;
  for (int n = 1; n < std::ssize(reflections); ++n) {
    const OtherLattice& other = experiment.other_lattices[n - 1];
    const bool matters = other.strength >= kMinMergedStrength ||
                         find_twin_law(experiment.indexed_crystal(), other.crystal);
    if (other.has_own_experiment || !matters ||
        !misorientation(experiment.indexed_crystal(), other.crystal)) {
      continue;
    }
    Sweep& own =
        lattices.sweeps.emplace_back(Sweep{experiment.seen_from(n), {}, std::move(reflections[n])});
    own.experiment.identifier += fmt::format("-lattice-{}", n + 1);
    lattices.records.push_back({.position = record.position, .lattice = n});
  }
}

// A powder ring runs into the spots on it, and would be learnt as part of the reference profiles.
void drop_spots_on_rings(Sweep& sweep, const PowderRings& rings) {
  std::erase_if(sweep.spots, [&](const Spot& spot) {
    return rings.contains(
        sweep.experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z).length());
  });
}

void count_failures(const std::vector<Reflection>& reflections, IntegrationReport& statistics) {
  statistics.predicted = reflections.size();
  const auto failures =
      ordered_collect<Failure>(reflections.size(), 8192,
                               [&](auto& all, size_t i) { all.push_back(reflections[i].failure); });
  for (const Failure failure : failures) ++statistics.failures[static_cast<size_t>(failure)];
  statistics.integrated = statistics.failures[static_cast<size_t>(Failure::none)];
}

}  // namespace

SpotOptions spot_options(const SpotFindingOptions& options, const Experiment& experiment,
                         const ResolutionRange& range, Accelerator* accelerator) {
  const int usual_pixels = experiment.scan.width > 0 ? SpotOptions().min_pixels : kMinStillPixels;
  return {.sigma_strong = options.sigma_strong,
          .min_pixels = options.min_pixels.value_or(usual_pixels),
          .d_min = range.d_min,
          .d_max = range.d_max,
          .accelerator = accelerator,
          .keeps_sharp_spots = !options.min_pixels};
}

Dataset find_spots(Dataset dataset, const SpotFindingOptions& options, Context& context) {
  const ResolutionRange range = dataset.prior.range;
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress& progress) {
    const SweepImages& images = images_of(sweep, record, options.find_shadows, context.log);
    SpotOptions search = spot_options(options, sweep.experiment, range, context.accelerator());
    search.wedges = sweep.wedges;
    sweep.spots = find_spots(sweep.experiment, images.frames, images.survey.mask, search, progress);
    std::erase_if(sweep.spots, [&](const Spot& spot) {
      return !range.excluded.empty() &&
             !range.contains(
                 1 /
                 sweep.experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z).length());
    });
    record.statistics.count_spots(sweep);
    if (record.position == 0) record.statistics.view.set_spots(sweep);
  };
  return for_each_sweep(std::move(dataset), "spots", step, context);
}

Dataset with_picture(Dataset dataset, Context& context) {
  if (dataset.sweeps.empty()) return dataset;
  const TimedStep step(context, "write");
  dataset.picture = picture_of(dataset.sweeps.front(), dataset.records.front());
  return dataset;
}

Dataset index_sweeps(Dataset dataset, const IntegrationOptions& options, Context& context) {
  const KnownCrystal known = dataset.prior.crystal;
  std::optional<Cell> earlier = dataset.prior.likely_cell;
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress&) {
    IndexResult result = index_like(
        sweep, {known, options.indexer, options.max_cell, context.accelerator(), options.repairs},
        earlier);
    log_geometry_changes(sweep.experiment, result.sweep.experiment, record.position, context.log);
    log_lattices(result, record.position, context.log);
    context.log.warn(result.warnings, record.position);
    sweep = std::move(result.sweep);
    const Crystal& crystal = sweep.experiment.indexed_crystal();
    record.statistics.indexing = {sweep.spots.size(),
                                  result.indexed,
                                  crystal,
                                  result.rmsd,
                                  result.indexer,
                                  result.reason,
                                  result.bravais,
                                  result.ice_spots,
                                  result.others_indexed,
                                  sweep.experiment.other_lattices};
    if (sweep.wedges.empty()) record.statistics.count_spots_by_frame(sweep);
    if (!earlier && !known.group) earlier = crystal.cell();
  };
  return for_each_sweep(std::move(dataset), "index", step, context);
}

RefineOptions refine_options(const Sweep& sweep, bool scan_varying) {
  RefineOptions options{.scan_varying = scan_varying};
  if (sweep.wedges.empty()) return options;
  // With more coefficients than wedges, the spline would follow the false slope within each wedge,
  // which comes of dropping the spots at its edges.
  options.knot_spacing = std::max(options.knot_spacing,
                                  degrees(sweep.experiment.scan.span()) /
                                      std::max(static_cast<double>(sweep.wedges.size()) - 2, 1e-3));
  return options;
}

Dataset refine_sweeps(Dataset dataset, bool scan_varying, Context& context) {
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress&) {
    const auto [result, indexed] = refine_sweep(sweep, refine_options(sweep, scan_varying));
    record.statistics.refinement = {
        indexed,     result.used.size(),   result.outliers.size(),
        result.rmsd, result.weighted_rmsd, !sweep.experiment.indexed_crystal().scan_points.empty()};
    if (record.position == 0) record.statistics.view.set_spots(sweep);
    const std::vector<size_t> others = count_other_lattices(sweep);
    if (auto& indexing = record.statistics.indexing) {
      indexing->others = sweep.experiment.other_lattices;
      indexing->others_indexed = others;
    }
    log_other_lattices(indexed, others, record.position, context.log);
    log_movements(sweep.experiment, record.position, context.log);
    log_domains(sweep.experiment, record.position, context.log);
    if (result.converged) return;
    context.log.warn(
        "refinement_not_converged",
        fmt::format("Refinement had not converged when it stopped, at an r.m.s.d. of {:.2f} "
                    "pixels; the model may be poor. Try --static-crystal, or fewer --frames.",
                    std::hypot(result.rmsd[0], result.rmsd[1])),
        record.position);
  };
  return for_each_sweep(std::move(dataset), "refine", step, context);
}

Dataset integrate_sweeps(Dataset dataset, const IntegrationOptions& options, Context& context,
                         const EarlierFit& earlier) {
  const ResolutionRange range = dataset.prior.range;
  std::optional<FramePicture> picture;
  Dataset lattices;
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress& progress) {
    // A sweep that was never indexed is refused before any frame is read.
    sweep.experiment.indexed_crystal();
    SweepImages& images = images_of(sweep, record, options.spots.find_shadows, context.log);
    const PixelMask& mask = images.survey.mask;
    const auto take_picture = [&] {
      if (!picture) picture = picture_of(sweep, record);
    };
    PowderRings rings;
    if (options.repairs) {
      sweep = without_blank_frames(std::move(sweep), record, context.log);
      rings =
          find_true_rings(sweep, images.frames, mask, std::exchange(images.survey.background, {}));
      log_rings(rings.rings, record.position, context.log);
    }
    if (!rings.rings.empty()) {
      take_picture();
      drop_spots_on_rings(sweep, rings);
    }
    const IntegrateOptions how{range.d_min, range.d_max, context.accelerator(),
                               rings.ring_background};
    std::optional<FittedSweep> fitted;
    ProfileModel model;
    const auto learn = [&] {
      if (earlier) fitted = earlier(sweep, images, how, context.log);
      model = fitted ? fitted->profile
                     : learn_profile(sweep, images.frames, mask,
                                     stage_of(progress, 0, kProfileProgress));
    };
    side_by_side({learn, take_picture});
    const SpotWidths widths = gaussian_widths(sweep.experiment, model);
    IntegrationReport statistics{.references = model.references,
                                 .widths = widths,
                                 .rings = rings.rings,
                                 .mosaicities = mosaicity_by_frame(sweep, widths.mosaicity)};
    sweep.spots = std::vector<Spot>();
    IntegratedFrames integrated = fitted ? std::move(fitted->frames)
                                         : integrate(sweep.experiment, model, images.frames, mask,
                                                     how, stage_of(progress, kProfileProgress, 1));
    sweep.reflections = std::move(integrated.lattices.front());
    sweep.experiment.flux = integrated.conditions.flux;
    sweep.composites = std::move(integrated.composites);
    statistics.domain_fractions = integrated.domain_fractions;
    statistics.is_joint = integrated.is_joint;
    statistics.shadow_fractions = integrated.conditions.shadow.fractions();
    log_shadow(statistics.shadow_fractions, sweep.experiment.scan, record.position, context.log);
    sweep = without_outlier_frames(std::move(sweep), record, integrated.conditions, context.log);
    sweep.experiment.widths = widths;
    images.survey.mask = {};
    count_failures(sweep.reflections, statistics);
    log_losses(statistics, sweep.experiment.scan, record.position, context.log);
    record.statistics.integration = std::move(statistics);
    if (picture && picture->sweep == record.position) picture->add_predictions(sweep);
    add_other_lattices(sweep, record, integrated.lattices, lattices);
  };
  dataset = for_each_sweep(std::move(dataset), "integrate", step, context);
  std::ranges::move(lattices.sweeps, std::back_inserter(dataset.sweeps));
  std::ranges::move(lattices.records, std::back_inserter(dataset.records));
  dataset.picture = std::move(picture);
  return dataset;
}

PredictedSweeps predict_sweeps(Dataset dataset, const PredictionOptions& options,
                               Context& context) {
  const ResolutionRange range = dataset.prior.range;
  PredictedSweeps result;
  const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress&) {
    const Experiment& experiment = sweep.experiment;
    const RockingCurve curve(options.mosaicity
                                 ? radians(*options.mosaicity)
                                 : experiment.widths.value_or(SpotWidths()).mosaicity);
    if (!options.mosaicity && !experiment.widths) {
      context.log.note("There is no mosaic spread (--mosaicity), so the rocking curves are sharp.");
    }
    const auto predictions = predict_reflections(
        experiment,
        {curve, options.cutoff, options.min_zeta, range.d_min, range.d_max, context.accelerator()});
    for (const Prediction& p : predictions) {
      const auto recorded =
          curve.slice((p.frames.first - 1 - p.z) / p.sigma_z, (p.frames.last - p.z) / p.sigma_z);
      sweep.reflections.push_back(
          {.predicted = p, .partiality = static_cast<float>(recorded.partiality)});
    }
    record.statistics.predictions = predictions.size();
    if (!options.write_partials && !options.max_per_frame) return;
    std::vector<Partial>& partials = result.partials.emplace_back();
    for (const auto& frame : partials_by_frame(experiment, curve, predictions,
                                               options.max_per_frame, context.accelerator())) {
      partials.insert(partials.end(), frame.begin(), frame.end());
    }
  };
  result.dataset = for_each_sweep(std::move(dataset), "predict", step, context);
  return result;
}

}  // namespace harker
