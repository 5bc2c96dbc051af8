// The steps from a sweep's frames to its integrated reflections.
#include <fmt/core.h>

#include <utility>

#include "harker/core/parallel.h"
#include "harker/core/side_by_side.h"
#include "harker/formats/dials/dials_refl.h"
#include "harker/index/blank_frames.h"
#include "harker/index/other_lattices.h"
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

std::vector<uint32_t> count_by_frame(const Sweep& sweep) {
  const FrameRange& range = sweep.experiment.scan.frames;
  std::vector<uint32_t> counts(range.count());
  for (const Spot& spot : sweep.spots) {
    if (const int number = static_cast<int>(std::floor(spot.z)) + 1; range.contains(number)) {
      ++counts[number - range.first];
    }
  }
  return counts;
}

// The lattice of an earlier sweep helps a later one, which may still turn out to be another's.
IndexResult index_like(const Sweep& sweep, const IndexOptions& options,
                       const std::optional<Cell>& earlier) {
  if (earlier && !options.known.cell) {
    try {
      IndexOptions alike = options;
      alike.known = {earlier, SpaceGroup()};
      return index_sweep(sweep, alike);
    } catch (const NoResult&) {
      return index_sweep(sweep, options);
    }
  }
  return index_sweep(sweep, options);
}

}  // namespace

void Run::find_spots_in(size_t n, const SweepFrames& frames, const PixelMask& mask,
                        const Progress& progress) {
  const int usual_pixels =
      sweeps_[n].experiment.scan.width > 0 ? SpotOptions().least_pixels : kLeastStillPixels;
  const SpotOptions options{.sigma_strong = options_.spot_sigma,
                            .least_pixels = options_.least_spot_pixels.value_or(usual_pixels),
                            .d_min = range().d_min,
                            .d_max = range().d_max,
                            .accelerator = accelerator(),
                            .wedges = sweeps_[n].wedges};
  sweeps_[n].spots = harker::find_spots(sweeps_[n].experiment, frames, mask, options, progress);
  report_of(n).spots = sweeps_[n].spots.size();
  report_of(n).wedges = sweeps_[n].wedges;
  report_of(n).spots_by_frame = count_by_frame(sweeps_[n]);
}

void Run::find_spots() {
  each_sweep("spots", [&](size_t n, const Progress& progress) {
    const Images& images = images_of(n);
    find_spots_in(n, *images.frames, images.mask, progress);
  });
}

void Run::index() {
  std::optional<Cell> earlier;
  each_sweep("index", [&](size_t n, const Progress&) {
    IndexResult result = index_like(
        sweeps_[n],
        {options_.known, options_.indexer, options_.max_cell, accelerator(), options_.repairs},
        earlier);
    const Experiment before = std::exchange(sweeps_[n], std::move(result.sweep)).experiment;
    const Crystal& crystal = sweeps_[n].experiment.indexed_crystal();
    report_of(n).indexing = {sweeps_[n].spots.size(),
                             result.indexed,
                             crystal,
                             result.rmsd,
                             result.indexer,
                             result.reason,
                             result.bravais,
                             result.ice_spots,
                             result.others_indexed,
                             sweeps_[n].experiment.other_lattices};
    if (sweeps_[n].wedges.empty()) report_of(n).spots_by_frame = count_by_frame(sweeps_[n]);
    report_geometry(n, before);
    report_lattices(n, result);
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
    RefineOptions options{.scan_varying = options_.scan_varying};
    if (!sweep.wedges.empty()) {
      // With more coefficients than wedges, the spline would follow the false slope within each,
      // which comes of dropping the spots at its edges.
      options.knot_spacing =
          std::max(options.knot_spacing, degrees(sweep.experiment.scan.span()) /
                                             static_cast<double>(sweep.wedges.size() - 2));
    }
    // A crystal that moves along the scan indexes spots that a fixed one could not.
    for (int round = 0; round < 3; ++round) {
      result = harker::refine(sweep.experiment, sweep.spots, options);
      sweep.experiment = result.experiment;
      result.mark(sweep.spots);
      const size_t before = std::exchange(indexed, assign_indices(sweep.experiment, sweep.spots));
      if (100 * indexed < 102 * before) break;
    }
    refit_other_lattices(sweep, options_.scan_varying);
    report_of(n).refinement = {indexed, result.used.size(), result.outliers.size(), result.rmsd,
                               !sweep.experiment.indexed_crystal().scan_points.empty()};
    if (!result.converged) {
      warn(places_[n],
           {"refinement_not_converged",
            fmt::format("Refinement had not settled when it stopped, at an r.m.s. misfit of {:.2f} "
                        "pixels; the model may be poor. Try --static-crystal, or fewer --frames.",
                        std::hypot(result.rmsd[0], result.rmsd[1]))});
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

void Run::integrate_sweep(size_t n, const Progress& progress) {
  Sweep& sweep = sweeps_[n];
  Experiment& experiment = sweep.experiment;
  experiment.indexed_crystal();
  Images& images = images_of(n);
  PowderRings rings;
  if (options_.repairs) {
    // Wedges cannot tell what lies between them.
    const auto blank =
        sweep.wedges.empty() ? find_blank_frames(sweep, *images.frames) : std::vector<FrameRange>();
    if (!blank.empty()) {
      drop_frames(n, blank,
                  {"blank_frames",
                   fmt::format("Frames {} show next to none of the crystal's spots, and were left "
                               "out. The crystal may have left the beam: check its centring.",
                               ranges_text(blank))});
    }
    rings = find_powder_rings(experiment, std::exchange(images.background, {}), images.mask);
    report_rings(n, rings.rings);
  }
  if (!rings.rings.empty()) picture_frame(n);
  // A ring runs into the spots on it, and would be learnt as part of their shape.
  const auto is_on_ring = [&](const Spot& spot) {
    return rings.contains(experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z).length());
  };
  if (!rings.rings.empty()) std::erase_if(sweep.spots, is_on_ring);
  ProfileModel model;
  side_by_side({[&] {
                  model =
                      learn_profile(sweep, *images.frames, images.mask, stage_of(progress, 0, 0.2));
                },
                [&] { picture_frame(n); }});
  const SpotWidths widths = gaussian_widths(experiment, model);
  IntegrationReport found{.references = model.references,
                          .widths = widths,
                          .rings = rings.rings,
                          .mosaicities = mosaicity_by_frame(sweep, widths.mosaicity)};
  sweep.spots = std::vector<Spot>();
  sweep.reflections = harker::integrate(experiment, model, *images.frames, images.mask,
                                        {range().d_min, range().d_max, accelerator(), rings.relief},
                                        stage_of(progress, 0.2, 1));
  experiment.widths = widths;
  images.mask = {};

  found.predicted = sweep.reflections.size();
  const auto failures = ordered_collect<Failure>(found.predicted, 8192, [&](auto& all, size_t i) {
    all.push_back(sweep.reflections[i].failure);
  });
  for (const Failure failure : failures) ++found.failures[static_cast<size_t>(failure)];
  found.integrated = found.failures[static_cast<size_t>(Failure::none)];
  report_losses(n, found);
  report_of(n).integration = std::move(found);
  if (auto& picture = report_.pictures.frame; picture && picture->sweep == places_[n]) {
    picture->add_predictions(sweep);
  }
}

void Run::picture_frame(size_t n) {
  if (report_.pictures.frame) return;
  const Images& images = images_of(n);
  report_.pictures.frame = FramePicture::of(sweeps_[n], places_[n], *images.frames, images.mask);
}

void Run::integrate() {
  each_sweep("integrate", std::bind_front(&Run::integrate_sweep, this));
  report_.crystal = as_modelled(sweeps_.front());
}

void Run::picture_spots() {
  timed("write", [&](const Progress&) { picture_frame(0); });
}

}  // namespace harker
