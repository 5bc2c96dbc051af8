#include "harker/stills/calibrate.h"

#include <fmt/core.h>

#include <bit>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/setting.h"
#include "harker/index/lattice_fit.h"
#include "harker/spots/survey.h"
#include "harker/stills/consensus_cell.h"
#include "harker/stills/frame_indexer.h"
#include "harker/stills/still_spots.h"

namespace harker {
namespace {

// Each panel of several needs some hundreds of spots of its own.
constexpr size_t kHitsWanted = 64, kHitsPerPanel = 8, kMaxHits = 600;
// Frames are read in short runs, a round of them at a time, and not for ever if hits are rare.
constexpr int kMaxFramesRead = 60'000, kRunLength = 8;
constexpr size_t kRunsPerRound = 8;
// The searches for a cell and for the beam centre are slow, and take only so many hits.
constexpr size_t kFramesForCell = 16, kFramesForCentre = 8;
// The obliquity, in degrees, within which a cell has a symmetry. Only the cells' restraints use
// that symmetry; the intensities decide the group.
constexpr double kSymmetricCell = 1;

// Whether most crystals index under 60% of their frames' spots. A wrong cell can share a half or a
// third of the true one's reflections.
bool index_few_spots(std::span<const SampleCrystal> crystals) {
  const auto indexes_few = [](const SampleCrystal& c) {
    return 5 * c.indexed < 3 * c.frame->spots.size();
  };
  return 2 * std::ranges::count_if(crystals, indexes_few) > std::ssize(crystals);
}

std::vector<const SampleFrame*> with_most_spots(std::span<const SampleFrame> hits, size_t count) {
  std::vector<const SampleFrame*> chosen;
  for (const SampleFrame& hit : hits) chosen.push_back(&hit);
  std::ranges::stable_sort(chosen, std::greater(), [](const auto* f) { return f->spots.size(); });
  // The hits with the very most spots tend to have several crystals.
  const size_t skipped = hits.size() > 2 * count ? hits.size() / 8 : 0;
  chosen.erase(chosen.begin(), chosen.begin() + static_cast<ptrdiff_t>(skipped));
  chosen.resize(std::min(chosen.size(), count));
  return chosen;
}

// With no Laue group given, the model has all the symmetry that the cell's metric shows.
LatticeModel model_of(const Cell& reduced, const Beam& beam,
                      const std::optional<LaueGroup>& known = std::nullopt) {
  const LaueGroup laue = known ? *known : lattice_symmetry(reduced, kSymmetricCell);
  return {laue.symmetrized(reduced), laue, {.bandwidth = beam.bandwidth}};
}

LatticeModel known_model(const Cell& cell, const std::optional<SpaceGroup>& group,
                         const Beam& beam) {
  const BasisChange reduce = to_reduced(cell, group.value_or(SpaceGroup()));
  const Cell reduced = reduce.apply(cell);
  if (!group) return model_of(reduced, beam);
  if (group->laue_group().symmetrized(cell).distance_to(cell) > kKnownCellTolerance) {
    throw InputError(
        fmt::format("the cell {} does not have the symmetry of {}", cell.text(), group->name()));
  }
  return model_of(reduced, beam, group->laue_group().in_basis(reduce).value_or(LaueGroup()));
}

// Moves the spots of a frame whose detector was offset to where their rays would have met it in its
// usual place, so that one detector can be refined against all frames.
void move_to_usual_place(const Detector& detector, const Vec3& offset, std::span<StillSpot> spots) {
  if (offset.length() == 0) return;
  for (StillSpot& spot : spots) {
    const Panel& panel = detector.panels[spot.panel];
    const Vec3 usual = panel.position(panel.to_millimetres(spot.centroid())), real = usual + offset;
    const Vec3 step = real * (usual.dot(panel.normal()) / real.dot(panel.normal())) - usual;
    spot.x += static_cast<float>(step.dot(panel.fast) / panel.pixel_size.x);
    spot.y += static_cast<float>(step.dot(panel.slow) / panel.pixel_size.y);
  }
}

class Calibrator {
 public:
  Calibrator(std::span<const SampleFrame> hits, const Experiment& experiment,
             const StillOptions& options)
      : hits_(hits),
        experiment_(experiment),
        options_(options),
        choice_(still_indexers(options)),
        result_{.detector = experiment.detector, .hits = hits.size()} {}

  Calibration run(const std::optional<LatticeModel>& earlier) {
    const auto& [cell, group] = options_.known;
    result_.lattice = earlier;
    if (!earlier && cell) result_.lattice = known_model(*cell, group, experiment_.beam);
    if (hits_.empty()) return std::move(result_);
    const std::optional<JointFit> start =
        result_.lattice ? JointFit{result_.detector, *result_.lattice} : find_lattice();
    if (!start) return std::move(result_);
    fit_ = *start;
    std::vector<SampleCrystal> crystals = index(false);
    if (has_low_rate(crystals) && options_.refines_geometry) {
      crystals = search_beam_centre(std::move(crystals));
    }
    if (has_low_rate(crystals)) crystals = index(true);
    if (cell && !earlier &&
        (has_low_rate(crystals) || index_few_spots(crystals) || are_far_apart())) {
      crystals = retry_without_cell(std::move(crystals));
    }
    while (cell && !group && !earlier && remove_centring(crystals)) crystals = index(false);
    for (int round = 0; round < 3 && !crystals.empty(); ++round) {
      fit_ =
          fit_jointly(std::move(fit_), crystals, experiment_.beam.probe, options_.refines_geometry);
      if (round == 0) result_.initial_rmsd = fit_.initial_rmsd;
      const size_t before = std::exchange(crystals, index(false)).size();
      // Another round is worth while if 5% more hits are indexed, or the r.m.s.d. fell by 40%.
      if (20 * crystals.size() <= 21 * before && fit_.rmsd > 0.6 * fit_.initial_rmsd) break;
    }
    result_.detector = fit_.detector;
    result_.lattice = fit_.lattice;
    result_.indexed = crystals.size();
    result_.rmsd = fit_.rmsd;
    measure_spots();
    return std::move(result_);
  }

 private:
  // Whether under a third of the hits are indexed, which makes the geometry or the cell suspect.
  bool has_low_rate(const std::vector<SampleCrystal>& crystals) const {
    return 3 * crystals.size() < hits_.size();
  }

  // Whether even the closest spots are well further apart than the cell's reflections. A multiple
  // of the true cell indexes them all, and that in any orientation if it is large enough.
  bool are_far_apart() const {
    std::vector<double> nearest;
    for (const SampleFrame* hit : with_most_spots(hits_, kFramesForCell)) {
      const std::vector<Vec3> points =
          reciprocal_points(map_spots(hit->spots, fit_.detector, hit->s0));
      for (const size_t i : spread_indices(points.size(), 100)) {
        double distance = HUGE_VAL;
        for (size_t j = 0; j < points.size(); ++j) {
          if (j != i) distance = std::min(distance, (points[j] - points[i]).length());
        }
        nearest.push_back(distance);
      }
    }
    return quantile(nearest, 0.05) > 1.7 / std::cbrt(fit_.lattice.cell.volume());
  }

  std::optional<JointFit> find_lattice() {
    const std::vector<const SampleFrame*> frames = with_most_spots(hits_, kFramesForCell);
    const std::string name = options_.indexer == kKnownCellIndexer ? "auto" : options_.indexer;
    const IndexerChoice free =
        choose_indexers({.name = name, .accelerator = options_.spots.accelerator});
    const auto found =
        consensus_cell(frames, result_.detector, *free.indexers.front(), options_.max_cell);
    if (!found) return std::nullopt;
    result_.notes.push_back(
        fmt::format("By FFT, {} of {} hits gave a cell, and {} of them the reduced cell {}.",
                    found->indexed, frames.size(), found->agreeing, found->cell.text()));
    JointFit fit{result_.detector, model_of(found->cell, experiment_.beam)};
    if (options_.refines_geometry) fit.detector.move(Mat3::identity(), {}, found->shift);
    return fit;
  }

  // A cell that is a few percent off still names the lattice. NoResult if it is plainly another's.
  std::vector<SampleCrystal> retry_without_cell(std::vector<SampleCrystal> crystals) {
    const std::optional<JointFit> found = find_lattice();
    if (!found) return crystals;
    const JointFit given = std::exchange(fit_, *found);
    std::vector<SampleCrystal> more = index(false);
    // A crystal does not fit the given cell if the found one indexes half as many spots again.
    const auto is_outdone = [&](const SampleCrystal& own) {
      const auto other = std::ranges::find(more, own.frame, &SampleCrystal::frame);
      return other != more.end() && 2 * other->indexed > 3 * own.indexed;
    };
    const size_t fitting = crystals.size() - std::ranges::count_if(crystals, is_outdone);
    // Translational NCS may make a cell look up to four times too large, but no more.
    constexpr double kMinMultiple = 1.8, kMaxMultiple = 4.5;
    const double multiple = given.lattice.cell.volume() / found->lattice.cell.volume();
    if (!options_.known.matches(found->lattice.cell).empty()) {
      if (more.size() > fitting) return more;
    } else if (multiple > kMinMultiple && 2 * more.size() > hits_.size() &&
               !index_few_spots(more)) {
      const std::string text = fmt::format(
          "The reduced cell {} indexes {} of {} hits, and the given one is {:.1f} times as large.",
          found->lattice.cell.text(), more.size(), hits_.size(), multiple);
      if (multiple > kMaxMultiple || more.size() > 8 * fitting) {
        throw NoResult("cell_mismatch", text + " Run without the cell, or with that one.");
      }
      result_.notes.push_back(text);
    } else if (more.size() > 8 * fitting && 2 * more.size() > hits_.size()) {
      throw NoResult(
          "cell_mismatch",
          fmt::format("Of {} hits, {} have the reduced cell {}, and {} fit the given cell. Check "
                      "the distance and the wavelength, or run without the cell.",
                      hits_.size(), more.size(), found->lattice.cell.text(), fitting));
    }
    fit_ = given;
    return crystals;
  }

  // A cell that comes without a group may be centred in any way. Returns whether it was.
  bool remove_centring(const std::vector<SampleCrystal>& crystals) {
    std::vector<Cell> smaller;
    for (const auto& [frame, basis, indexed] : crystals) {
      const auto found = smaller_cell(
          basis.inverse(), reciprocal_points(map_spots(frame->spots, fit_.detector, frame->s0)));
      if (found) smaller.push_back(Cell::of(*found));
    }
    if (has_low_rate(crystals) || 2 * smaller.size() <= crystals.size()) return false;
    std::ranges::sort(smaller, {}, &Cell::volume);
    const Cell& middle = smaller[smaller.size() / 2];
    fit_.lattice = model_of(middle, experiment_.beam);
    result_.notes.push_back(fmt::format("The given cell is centred; its reduced cell is {}.",
                                        fit_.lattice.cell.text()));
    return true;
  }

  // Each hit's strongest crystal.
  std::vector<SampleCrystal> index(bool with_fallback) const {
    const FrameIndexer indexer(
        fit_.lattice,
        std::span(choice_.indexers).first(with_fallback ? choice_.indexers.size() : 1));
    return ordered_collect<SampleCrystal>(hits_.size(), 1, [&](auto& found, size_t n) {
      const SampleFrame& hit = hits_[n];
      for (const FrameCrystal& c :
           indexer.index(map_spots(hit.spots, fit_.detector, hit.s0), hit.s0, 1)) {
        found.push_back({&hit, c.basis, c.fit.indexed()});
      }
    });
  }

  // Tries beam centres on a grid that covers one spacing of the lattice. The best must double the
  // evidence, and then index an eighth of the hits and half as many again as before.
  std::vector<SampleCrystal> search_beam_centre(std::vector<SampleCrystal> crystals) {
    constexpr int kSteps = 3;
    const Vec3 beam = experiment_.beam.direction, across = perpendicular(beam);
    const double step = 0.22 * fit_.detector.centre().length() * experiment_.beam.wavelength /
                        std::cbrt(fit_.lattice.cell.volume());
    const auto shift_of = [&](size_t n) {
      const auto column = static_cast<int>(n) % (2 * kSteps + 1) - kSteps;
      const auto row = static_cast<int>(n) / (2 * kSteps + 1) - kSteps;
      return (across * column + beam.cross(across) * row) * step;
    };
    const IndexerChoice quick = choose_indexers({.name = kKnownCellIndexer, .knows_cell = true});
    const FrameIndexer indexer(fit_.lattice, quick.indexers);
    std::vector<double> evidence(square(2 * kSteps + 1));
    parallel_for(evidence.size(), [&](size_t n) {
      Detector detector = fit_.detector;
      detector.move(Mat3::identity(), {}, shift_of(n));
      for (const SampleFrame* hit : with_most_spots(hits_, kFramesForCentre)) {
        for (const auto& c : indexer.index(map_spots(hit->spots, detector, hit->s0), hit->s0, 1)) {
          evidence[n] += c.fit.evidence;
        }
      }
    });
    const auto best = std::ranges::max_element(evidence);
    if (!(*best > 2 * evidence[evidence.size() / 2])) return crystals;
    const Detector before = fit_.detector;
    fit_.detector.move(Mat3::identity(), {}, shift_of(best - evidence.begin()));
    std::vector<SampleCrystal> more = index(false);
    if (8 * more.size() > hits_.size() && 2 * more.size() > 3 * crystals.size()) return more;
    fit_.detector = before;
    return crystals;
  }

  void measure_spots() {
    std::vector<SizeSample> samples;
    for (const SampleFrame& hit : hits_) {
      for (const StillSpot& spot : hit.spots) {
        const auto sample = SizeSample::of(spot, result_.detector.panels[spot.panel], hit.s0);
        if (sample) samples.push_back(*sample);
      }
    }
    result_.spot_size = fit_spot_size(std::move(samples));
  }

  std::span<const SampleFrame> hits_;
  const Experiment& experiment_;
  const StillOptions& options_;
  IndexerChoice choice_;
  Calibration result_;
  JointFit fit_;
};

// Short runs of frames, in an order that spreads any first few of them over the whole set.
std::vector<int> scattered_frames(int count) {
  const auto runs = static_cast<uint32_t>((count + kRunLength - 1) / kRunLength);
  const int bits = std::bit_width(runs);
  std::vector<int> numbers;
  for (uint32_t n = 0; n < 1U << bits && numbers.size() < kMaxFramesRead; ++n) {
    uint32_t run = 0;
    for (int bit = 0; bit < bits; ++bit) run = run << 1 | (n >> bit & 1);
    const int first = static_cast<int>(run) * kRunLength + 1;
    for (int number = first; number < first + kRunLength && number <= count; ++number) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

}  // namespace

IndexerChoice still_indexers(const StillOptions& options) {
  return choose_indexers(
      {.name = options.indexer, .accelerator = options.spots.accelerator, .knows_cell = true});
}

Calibration calibrate_on(std::span<const SampleFrame> hits, const Experiment& experiment,
                         const StillOptions& options, const std::optional<LatticeModel>& earlier) {
  return Calibrator(hits, experiment, options).run(earlier);
}

size_t hits_for_calibration(const Detector& detector) {
  return std::clamp(kHitsPerPanel * detector.panels.size(), kHitsWanted, kMaxHits);
}

Calibration calibrate(const StillSet& set, const StillOptions& options,
                      const std::optional<LatticeModel>& earlier, const Progress& progress) {
  Experiment experiment = set.experiment;
  const SweepFrames frames(*set.source, experiment.scan);
  Survey survey = survey_frames(experiment, frames, options.find_shadows);
  const size_t wanted = hits_for_calibration(experiment.detector);
  const std::vector<int> numbers = scattered_frames(set.source->count());
  std::vector<SampleFrame> hits;
  WorkspacePool<Frame> pool;
  size_t first = 0;
  while (first < numbers.size() && hits.size() < wanted) {
    const size_t count = std::min(kRunLength * kRunsPerRound, numbers.size() - first);
    const auto find = [&](std::vector<SampleFrame>& found, size_t i) {
      const int number = numbers[first + i];
      const auto frame = pool.borrow();
      if (!frames.read(number, *frame)) return;
      auto spots = find_still_spots(*frame, survey.mask, experiment.detector, experiment.beam,
                                    options.spots, options.min_spots);
      move_to_usual_place(experiment.detector, set.source->detector_offset(number), spots);
      if (!spots.empty()) found.push_back({number, set.s0(number), std::move(spots)});
    };
    std::ranges::move(ordered_collect<SampleFrame>(count, 1, find), std::back_inserter(hits));
    first += count;
    if (progress) progress(0.7 * std::min(static_cast<double>(hits.size()) / wanted, 1.0));
  }
  Calibration calibration = calibrate_on(hits, experiment, options, earlier);
  calibration.frames = first;
  calibration.mask = std::move(survey.mask);
  if (const auto note = survey.note()) calibration.notes.insert(calibration.notes.begin(), *note);
  return calibration;
}

}  // namespace harker
