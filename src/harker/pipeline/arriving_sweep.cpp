#include <fmt/core.h>

#include "harker/index/assign.h"
#include "harker/integrate/learn_profile.h"
#include "harker/integrate/window_fit.h"
#include "harker/pipeline/arriving.h"
#include "harker/pipeline/process_sweeps.h"
#include "harker/pipeline/results.h"
#include "harker/spots/wedges.h"

namespace harker {
namespace {

// Three wedges fix a crystal's movement between them. A window's profiles come from the two at its
// ends, and so follow a crystal that changes.
constexpr size_t kWedgesForGeometry = 3, kWedgesForProfiles = 2;
// More spots than this add little to a window's geometry.
constexpr size_t kWindowSpots = 2000;
// The crystal is lost if a new wedge has under this part of the usual fraction of spots indexed.
constexpr double kMinTrackedRatio = 0.7;
// The survey of the opening is checked against one of this fraction of the sweep, or more. The gain
// must be the same to this fraction, and only this fraction of the pixels may be newly masked.
constexpr double kReviewedFraction = 0.7, kSameGain = 0.03, kMaxNewlyMasked = 0.003;

// The sweep with only its last few wedges, and the frames from the first of those on.
Sweep last_wedges(const Sweep& sweep, const Experiment& model, size_t count) {
  const auto wedges = std::span(sweep.wedges).last(std::min(count, sweep.wedges.size()));
  Sweep part{model, {}, {}, {wedges.begin(), wedges.end()}};
  // Reference spots are read a little way beyond their wedge.
  part.experiment.keep_frames({wedges.front().first - wedges.back().count(), wedges.back().last});
  std::ranges::copy_if(sweep.spots, std::back_inserter(part.spots),
                       [&](const Spot& spot) { return spot.box.z1 >= wedges.front().first; });
  return part;
}

double indexed_fraction(const Sweep& sweep, const FrameRange& frames) {
  double all = 0, indexed = 0;
  for (const Spot& spot : sweep.spots) {
    if (!frames.contains(spot.box.z1)) continue;
    ++all;
    indexed += spot.is_indexed() ? 1 : 0;
  }
  return indexed / std::max(all, 1.0);
}

// Finds spots in each wedge as it comes, follows the crystal from wedge to wedge, and integrates
// the window behind each. Which frames a step uses depends on their numbers alone.
class ArrivingSweep {
 public:
  ArrivingSweep(const Dataset& dataset, const IntegrationOptions& options, Context& context)
      : frames_(*dataset.records.front().arriving),
        planned_(dataset.sweeps.front().experiment),
        options_(options),
        context_(context),
        sampled_(dataset),
        can_be_final_(!options.all_frames && !options.step_files) {}

  // Empty if the windows cannot give the result, which must then come from all the saved frames.
  std::optional<Dataset> process() && {
    for (int index = 0;; ++index) {
      const FrameRange next = arriving_wedge(planned_.scan, index);
      const Arrival arrival = await_frames(frames_, planned_, next.last, context_);
      if (arrival.has_ended) return finish(arrival.last, next.count());
      // Figures for the page alone are not worth delaying the result for.
      if (!can_be_final_ && frames_.newest() >= planned_.scan.frames.last) return std::nullopt;
      if (!search(next) || !follow_crystal()) return std::nullopt;
      if (!is_reviewed_ && next.last - planned_.scan.frames.first >=
                               kReviewedFraction * planned_.scan.frames.count()) {
        review_survey();
      }
      publish(arriving_wedge(planned_.scan, index + 1).last);
    }
  }

 private:
  Sweep& sweep() { return sampled_.sweeps.front(); }
  SweepRecord& record() { return sampled_.records.front(); }

  // Adds a wedge's spots. The first wedge also gives the mask and the gain, unless it is lost.
  bool search(const FrameRange& wedge) {
    Sweep& all = sweep();
    std::vector<Spot> spots = std::exchange(all.spots, {});
    std::vector<FrameRange> wedges = std::exchange(all.wedges, {wedge});
    all.experiment.scan.frames.last = wedge.last;
    try {
      sampled_ = find_spots(std::move(sampled_), options_.spots, context_);
    } catch (const InputError&) {
      return false;  // the frames of the whole sweep show whether the fault lasts
    }
    if (sampled_.sweeps.empty()) return false;
    std::ranges::move(sweep().spots, std::back_inserter(spots));
    wedges.push_back(wedge);
    sweep().spots = std::move(spots);
    sweep().wedges = std::move(wedges);
    record().statistics.count_spots(sweep());
    return true;
  }

  // Indexes all the wedges so far, as at the end. What that has to say is said at the end too.
  void index() {
    Dataset so_far = sampled_;
    keep_whole_spots(so_far.sweeps.front());
    Context trial = context_.for_trial();
    so_far = index_sweeps(std::move(so_far), options_, trial);
    context_.log.append_times(trial.log);
    windows_ = {};
    model_.reset();
    if (so_far.sweeps.empty()) return;
    const Sweep& indexed = so_far.sweeps.front();
    model_ = indexed.experiment;
    indexing_ = so_far.records.front().statistics.indexing;
    usual_fraction_ = indexed_fraction(indexed, indexed.experiment.scan.frames);
  }

  // Refines on the last few wedges, and integrates up to the newest. False if the crystal is lost.
  bool add_window(Experiment& model, size_t wedges) {
    const FrameRange so_far = sweep().experiment.scan.frames;
    model.extend_frames(so_far);
    Sweep near = last_wedges(sweep(), model, wedges);
    keep_whole_spots(near);
    try {
      {
        const TimedStep step(context_, "refine");
        assign_indices(near.experiment, near.spots);
        RefineOptions how = refine_options(near, options_.scan_varying);
        how.max_spots = kWindowSpots;
        const RefineResult refined = refine(near.experiment, near.spots, how);
        near.experiment = refined.experiment;
        assign_indices(near.experiment, near.spots);
        refined.mark(near.spots);
      }
      if (indexed_fraction(near, near.wedges.back()) < kMinTrackedRatio * usual_fraction_) {
        return false;
      }
      const TimedStep step(context_, "integrate");
      model = near.experiment;
      model.extend_frames(so_far);
      const SweepImages& images = *record().images;
      const ResolutionRange& range = sampled_.prior.range;
      const ProfileModel profile =
          learn_profile(last_wedges(near, near.experiment,
                                    windows_.window_count() == 0 ? wedges : kWedgesForProfiles),
                        images.frames, images.survey.mask);
      windows_.extend({model,
                       profile,
                       images.frames,
                       images.survey.mask,
                       {range.d_min, range.d_max, context_.accelerator()}},
                      /*is_last=*/false);
      return true;
    } catch (const NoResult&) {
      return false;
    }
  }

  // False once there is no use in going on before the sweep has ended.
  bool follow_crystal() {
    const size_t wedges = sweep().wedges.size();
    if (wedges < kWedgesForGeometry) {
      // This cell is only shown, so it is not sought once a better one can be.
      const int enough = arriving_wedge(planned_.scan, kWedgesForGeometry - 1).last;
      if (!model_ && frames_.newest() < std::min(enough, planned_.scan.frames.last)) index();
      return true;
    }
    if (wedges > kWedgesForGeometry && model_ && add_window(*model_, kWedgesForGeometry))
      return true;
    // The first lattice may have been wrong, and all is then integrated again with the second. A
    // crystal that is lost twice has slipped or left the beam.
    if (++indexings_ > 2) return false;
    index();
    if (model_ && !add_window(*model_, wedges)) model_.reset();
    return true;
  }

  // The rings are looked for in the background of the later survey.
  void review_survey() {
    is_reviewed_ = true;
    if (!can_be_final_) return;
    const TimedStep step(context_, "spots");
    Experiment experiment = sweep().experiment;
    for (size_t n = 0; n < experiment.detector.panels.size(); ++n) {
      experiment.detector.panels[n].gain_is_known = planned_.detector.panels[n].gain_is_known;
    }
    Survey& opening = record().images->survey;
    Survey later = survey_frames(experiment, record().images->frames, options_.spots.find_shadows);
    const auto newly_masked =
        std::transform_reduce(opening.mask.data(), opening.mask.data() + opening.mask.size(),
                              later.mask.data(), 0, std::plus(), std::greater());
    const double gain_ratio =
        experiment.detector.panels[0].gain / sweep().experiment.detector.panels[0].gain;
    can_be_final_ = std::abs(gain_ratio - 1) < kSameGain &&
                    newly_masked < kMaxNewlyMasked * static_cast<double>(opening.mask.size());
    opening.background = std::move(later.background);
  }

  void publish(int next_needed) {
    Context preview = context_.for_trial();
    Dataset so_far{sampled_.prior, {{model_.value_or(sweep().experiment)}}, {record()}};
    Sweep& shown = so_far.sweeps.front();
    SweepStatistics& statistics = so_far.records.front().statistics;
    shown.experiment.extend_frames(sweep().experiment.scan.frames);
    shown.spots = bare_sample(sweep().spots, sweep().spots.size());
    statistics.view.set_spots(shown);
    if (model_) statistics.indexing = indexing_;
    if (windows_.window_count() > 0) {
      shown.experiment.widths = gaussian_widths(shown.experiment, windows_.typical_profile());
    }
    Results results;
    const auto merge = [&] {
      shown.reflections = windows_.reflections();
      results.reduced =
          scale_and_merge(std::move(so_far), {.repairs = false}, /*has_model=*/true, preview);
    };
    if (windows_.window_count() == 0 || !budget_.spend(shown.experiment.scan.frames.count(),
                                                       frames_.newest() < next_needed, merge)) {
      results.dataset = std::move(so_far);
    }
    context_.publish(build_report(results, preview));
    context_.log.append_times(preview.log);
  }

  // Adds the last window, with the geometry of the whole sweep, which must bear out the others.
  std::optional<FittedSweep> complete(const Sweep& refined, const SweepImages& images,
                                      const IntegrateOptions& how, Log& log) {
    const Experiment& experiment = refined.experiment;
    if (!how.ring_background.empty() || !experiment.other_lattices.empty() ||
        !experiment.indexed_crystal().domains.empty() || windows_.needs_joint_fit()) {
      return std::nullopt;
    }
    const PixelMask& mask = images.survey.mask;
    const auto redone = windows_.revise(experiment, images.frames, mask, how);
    if (!redone) return std::nullopt;
    const ProfileModel profile =
        learn_profile(last_wedges(refined, experiment, kWedgesForProfiles), images.frames, mask);
    const IntegrationInput input{experiment, profile, images.frames, mask, how};
    windows_.extend(input, /*is_last=*/true);
    std::optional<IntegratedFrames> integrated = windows_.finish(input);
    if (!integrated || windows_.needs_joint_fit()) return std::nullopt;
    log.note(fmt::format(
        "The frames were integrated as they came, in {} windows{}.", windows_.window_count(),
        redone->empty() ? ""
                        : "; frames " + ranges_text(*redone) + " again, with the final geometry"));
    return FittedSweep{windows_.typical_profile(), std::move(*integrated)};
  }

  std::optional<Dataset> finish(int last, int wedge_length) {
    if (!can_be_final_ || windows_.window_count() == 0 || !model_) return std::nullopt;
    // The last wedge ends with the sweep. If that ends just after a wedge, the two are one.
    FrameRange wedge{last - wedge_length + 1, last};
    if (wedge.first <= sweep().wedges.back().last + wedge_length) {
      wedge.first = sweep().wedges.back().first;
      sweep().wedges.pop_back();
      std::erase_if(sweep().spots, [&](const Spot& spot) { return spot.box.z1 >= wedge.first; });
    }
    if (!search(wedge)) return std::nullopt;
    if (!is_reviewed_) review_survey();
    if (!can_be_final_) return std::nullopt;
    record().images->frames.end_at(last);
    return process_from_wedges(std::move(sampled_), options_, context_,
                               std::bind_front(&ArrivingSweep::complete, this));
  }

  ArrivingFrames& frames_;
  Experiment planned_;
  const IntegrationOptions& options_;
  Context& context_;
  // The frames so far, with the header's geometry and the spots of their wedges.
  Dataset sampled_;
  bool can_be_final_, is_reviewed_ = false;
  // The geometry at the newest wedge, and what the last indexing found.
  std::optional<Experiment> model_;
  std::optional<IndexingReport> indexing_;
  double usual_fraction_ = 0;
  int indexings_ = 0;
  WindowFit windows_;
  MergingBudget budget_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): it has the form of process_sweeps
Dataset process_arriving_sweep(Dataset dataset, const IntegrationOptions& options,
                               OutputFolder& folder, Context& context) {
  if (!context.leave_ranks()) return {};
  ArrivingFrames& frames = *dataset.records.front().arriving;
  Dataset result;
  until_settled(frames, context, [&](Context& attempt) {
    Context trial = attempt.for_trial();
    if (std::optional<Dataset> windowed = ArrivingSweep(dataset, options, trial).process()) {
      attempt.log.append(trial.log);
      result = std::move(*windowed);
      return;
    }
    attempt.log.append_times(trial.log);
    Dataset whole = dataset;
    Experiment& experiment = whole.sweeps.front().experiment;
    experiment.keep_frames({0, await_frames(frames, experiment, INT32_MAX, attempt).last});
    result = process_sweeps(std::move(whole), options, folder, attempt);
  });
  return result;
}

}  // namespace harker
