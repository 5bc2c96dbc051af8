#include <fmt/core.h>

#include "harker/index/assign.h"
#include "harker/index/other_lattices.h"
#include "harker/integrate/learn_profile.h"
#include "harker/integrate/window_fit.h"
#include "harker/pipeline/arriving.h"
#include "harker/pipeline/process_sweeps.h"
#include "harker/spots/wedges.h"

namespace harker {
namespace {

// Three wedges fix a crystal's movement between them. A window's profiles come from the two at its
// ends, and so follow a crystal that changes.
constexpr size_t kWedgesForGeometry = 3, kWedgesForProfiles = 2;
constexpr int kMaxIndexings = 4;
// More spots than this add little to a window's geometry.
constexpr size_t kWindowSpots = 2000;
// The crystal is lost if a new wedge has under this part of the usual fraction of spots indexed.
constexpr double kMinTrackedRatio = 0.7;
// The sweep is indexed and surveyed afresh when these fractions of it are there: late enough to
// stand for all of it, and early enough not to delay the result.
constexpr double kIndexedFraction = 0.5, kSurveyedFraction = 0.7;
// The gain must then be the opening's to this fraction, and only this fraction newly masked.
constexpr double kSameGain = 0.03, kMaxNewlyMasked = 0.003;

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
        sampled_(dataset) {
    if (options.all_frames || options.step_files) rule_out("spots are wanted on all frames");
  }

  // Why the windows could not give the result. It does not depend on how far the preview went.
  const char* obstacle() const { return obstacle_; }

  // Empty if the windows cannot give the result, which must then come from all the saved frames.
  std::optional<Dataset> process() {
    for (int index = 0;; ++index) {
      const FrameRange next = arriving_wedge(planned_.scan, index);
      const Arrival arrival = await_frames(frames_, planned_, next.last, context_);
      if (arrival.has_ended) return finish(arrival.last, next.count());
      // Figures for the page alone are not worth delaying the result for.
      if (!can_be_final() && frames_.newest() >= planned_.scan.frames.last) return std::nullopt;
      if (!search(next)) return rule_out("its first frames are lost");
      if (!follow_crystal()) {
        return rule_out("the crystal could not be followed from wedge to wedge");
      }
      review(1.0 * sweep().experiment.scan.frames.count() / planned_.scan.frames.count());
      publish();
      if (arriving_wedge(planned_.scan, index + 1).last >= planned_.scan.frames.last) run_ahead();
    }
  }

 private:
  Sweep& sweep() { return sampled_.sweeps.front(); }
  SweepRecord& record() { return sampled_.records.front(); }

  bool can_be_final() const { return obstacle_ == nullptr; }
  std::nullopt_t rule_out(const char* obstacle) {
    if (can_be_final()) obstacle_ = obstacle;
    return std::nullopt;
  }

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

  Dataset indexed_so_far(Context& context) {
    Dataset so_far = sampled_;
    keep_whole_spots(so_far.sweeps.front());
    return index_sweeps(std::move(so_far), options_, context);
  }

  // Starts anew from all the wedges so far. What indexing has to say is said by the review.
  void index() {
    Context trial = context_.for_trial();
    const Dataset so_far = indexed_so_far(trial);
    context_.log.append_times(trial.log);
    windows_ = {};
    model_.reset();
    if (so_far.sweeps.empty()) return;
    const Sweep& indexed = so_far.sweeps.front();
    model_ = indexed.experiment;
    indexing_ = so_far.records.front().statistics.indexing;
    usual_fraction_ = indexed_fraction(indexed, indexed.experiment.scan.frames);
  }

  void add_to_windows(const Experiment& model, const ProfileModel& profile) {
    const SweepImages& images = *record().images;
    const ResolutionRange& range = sampled_.prior.range;
    windows_.extend({model,
                     profile,
                     images.frames,
                     images.survey.mask,
                     {range.d_min, range.d_max, context_.accelerator()}},
                    /*is_last=*/false);
  }

  // Leaves little to do after the last frame: most of the last window is integrated before the
  // wedge at its end has come, with the crystal held still. The final geometry checks that too.
  void run_ahead() {
    const int done = sweep().experiment.scan.frames.last;
    const int ahead = done + 3 * (planned_.scan.frames.last - done) / 4;
    if (!can_be_final() || !model_ || windows_.window_count() == 0 ||
        ahead - done < sweep().wedges.back().count() ||
        await_frames(frames_, planned_, ahead, context_).has_ended) {
      return;
    }
    const TimedStep step(context_, "integrate");
    Experiment held = model_.value_or(planned_);
    held.extend_frames({held.scan.frames.first, ahead});
    add_to_windows(held, ProfileModel(windows_.newest_profile()));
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
      add_to_windows(model, learn_profile(last_wedges(near, near.experiment, kWedgesForProfiles),
                                          images.frames, images.survey.mask));
      return true;
    } catch (const NoResult&) {
      return false;
    }
  }

  // False once there is no use in going on before the sweep has ended.
  bool follow_crystal() {
    const size_t wedges = sweep().wedges.size();
    if (wedges > 1 && model_ && add_window(*model_, kWedgesForGeometry)) return true;
    // The first lattice may have been wrong, and all is then integrated again with the next. A
    // crystal that is lost time after time has slipped or left the beam.
    if (++indexings_ > kMaxIndexings) return false;
    index();
    if (wedges > 1 && model_ && !add_window(*model_, wedges)) model_.reset();
    return true;
  }

  // Takes the fraction of the sweep that is there. After this indexing, which is that of `process`,
  // the result needs only refinement.
  void review(double fraction) {
    if (can_be_final() && !reviewed_ && fraction >= kIndexedFraction) {
      reviewed_ = indexed_so_far(context_);
      if (reviewed_->sweeps.empty()) rule_out("its wedges could not be indexed");
    }
    if (can_be_final() && !is_surveyed_ && fraction >= kSurveyedFraction) review_survey();
  }

  // The rings are looked for in the background of the later survey.
  void review_survey() {
    is_surveyed_ = true;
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
    if (std::abs(gain_ratio - 1) > kSameGain ||
        newly_masked > kMaxNewlyMasked * static_cast<double>(opening.mask.size())) {
      rule_out("later frames show another gain or mask than the first");
    }
    opening.background = std::move(later.background);
  }

  void publish() {
    SeriesStatus* const status = context_.status();
    if (status == nullptr) return;
    Dataset so_far{sampled_.prior,
                   {{model_.value_or(sweep().experiment)}},
                   {{.statistics = record().statistics}}};
    Sweep& shown = so_far.sweeps.front();
    SweepStatistics& statistics = so_far.records.front().statistics;
    shown.experiment.extend_frames(sweep().experiment.scan.frames);
    shown.spots = bare_sample(sweep().spots, sweep().spots.size());
    statistics.view.set_spots(shown);
    if (model_) statistics.indexing = indexing_;
    if (windows_.window_count() > 0) {
      shown.experiment.widths = gaussian_widths(shown.experiment, windows_.typical_profile());
    }
    shown.spots = {};
    Context preview = context_.for_trial();
    status->add(build_report({so_far}, preview));
    if (windows_.window_count() == 0) return;
    status->add_merged(shown.experiment.scan.frames.count(), [&] {
      shown.reflections = windows_.reflections();
      return merge_of(ScaledSweeps{std::move(so_far)});
    });
  }

  // Adds the last window, with the geometry of the whole sweep, which must bear out the others.
  std::optional<FittedSweep> complete(const Sweep& refined, const SweepImages& images,
                                      const IntegrateOptions& how, Log& log) {
    const Experiment& experiment = refined.experiment;
    const auto again = [&](const char* obstacle) {
      log.note(fmt::format("The sweep was integrated after its last frame, since {}.", obstacle));
      return std::nullopt;
    };
    if (!how.ring_background.empty()) return again("it has powder rings");
    if (!experiment.other_lattices.empty() || !experiment.indexed_crystal().domains.empty() ||
        windows_.needs_joint_fit()) {
      return again("its reflections overlap");
    }
    const PixelMask& mask = images.survey.mask;
    const auto redone = windows_.revise(experiment, images.frames, mask, how);
    if (!redone) return again("the early geometry proved wrong");
    const ProfileModel profile = windows_.newest_profile();
    const IntegrationInput input{experiment, profile, images.frames, mask, how};
    windows_.extend(input, /*is_last=*/true);
    std::optional<IntegratedFrames> integrated = windows_.finish(input);
    if (!integrated) return again("the beam or a shadow changed");
    log.note(fmt::format(
        "The frames were integrated as they came, in {} windows{}.", windows_.window_count(),
        redone->empty() ? ""
                        : "; frames " + ranges_text(*redone) + " again, with the final geometry"));
    return FittedSweep{windows_.typical_profile(), std::move(*integrated)};
  }

  std::optional<Dataset> finish(int last, int wedge_length) {
    if (!can_be_final() || windows_.window_count() == 0 || !model_) {
      return rule_out("it is short, or its first wedges could not be indexed");
    }
    // The last wedge ends with the sweep. If that ends just after a wedge, the two are one.
    FrameRange wedge{last - wedge_length + 1, last};
    if (wedge.first <= sweep().wedges.back().last + wedge_length) {
      wedge.first = sweep().wedges.back().first;
      sweep().wedges.pop_back();
      std::erase_if(sweep().spots, [&](const Spot& spot) { return spot.box.z1 >= wedge.first; });
    }
    if (!search(wedge)) return rule_out("its last frames are lost");
    review(1);
    const std::optional<Dataset> reviewed = std::move(reviewed_);
    if (!reviewed || !can_be_final() || !keep_whole_spots(sweep())) {
      return rule_out("its wedges have too few whole spots");
    }
    record().images->frames.end_at(last);
    Experiment& experiment = sweep().experiment = reviewed->sweeps.front().experiment;
    experiment.extend_frames({experiment.scan.frames.first, last});
    IndexingReport indexing =
        reviewed->records.front().statistics.indexing.value_or(IndexingReport());
    indexing.spots = sweep().spots.size();
    indexing.indexed = assign_indices(experiment, sweep().spots);
    indexing.others_indexed = count_other_lattices(sweep());
    record().statistics.indexing = std::move(indexing);
    auto result = process_from_wedges(std::move(sampled_), options_, context_,
                                      std::bind_front(&ArrivingSweep::complete, this));
    if (!result) rule_out("its wedges do not stand for the frames between them");
    return result;
  }

  ArrivingFrames& frames_;
  Experiment planned_;
  const IntegrationOptions& options_;
  Context& context_;
  // The frames so far, with the header's geometry and the spots of their wedges.
  Dataset sampled_;
  const char* obstacle_ = nullptr;
  bool is_surveyed_ = false;
  std::optional<Dataset> reviewed_;
  // The geometry at the newest wedge, and what the last indexing found.
  std::optional<Experiment> model_;
  std::optional<IndexingReport> indexing_;
  double usual_fraction_ = 0;
  int indexings_ = 0;
  WindowFit windows_;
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
    auto sweep = std::make_unique<ArrivingSweep>(dataset, options, trial);
    if (std::optional<Dataset> windowed = sweep->process()) {
      attempt.log.append(trial.log);
      result = std::move(*windowed);
      return;
    }
    attempt.log.append_times(trial.log);
    attempt.log.note(fmt::format("The sweep was processed after its last frame, since {}.",
                                 std::exchange(sweep, nullptr)->obstacle()));
    Dataset whole = dataset;
    Experiment& experiment = whole.sweeps.front().experiment;
    experiment.keep_frames({0, await_frames(frames, experiment, INT32_MAX, attempt).last});
    result = process_sweeps(std::move(whole), options, folder, attempt);
  });
  return result;
}

}  // namespace harker
