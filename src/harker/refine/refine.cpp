#include "harker/refine/refine.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/gauss_newton.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/predict/diffraction.h"
#include "harker/refine/constraints.h"
#include "harker/refine/parameters.h"

namespace harker {
namespace {

// Ten spots give 30 residuals, for the up to 19 parameters of a static model.
constexpr size_t kMinSpots = 10;
// A knot has up to 9 parameters, and needs spots to fix them. The cap bounds the normal matrix.
constexpr size_t kSpotsPerKnot = 40;
constexpr int kMaxIntervals = 72;
// A gain of 0.2% in chi-squared changes the r.m.s.d. by only 0.1%.
constexpr FitSchedule kSchedule{.max_cycles = 30, .min_gain = 2e-3};
// Chi-squared with three degrees of freedom passes this once in 10^4.
constexpr double kOutlierChiSquared = 21;
// Near the rotation axis, where zeta is small, a spot's angle changes too fast with the model.
constexpr double kMinZeta = 0.1;
// A floor on a centroid's error, in pixels or frames, which keeps the weights of exact data finite.
constexpr double kMinSigma = 0.005;

struct Target {
  size_t index = 0;
  const Spot* spot = nullptr;
  double zeta = 0;
  /// False for a spot that an end of the scan or a gap in it cuts, which biases its angle.
  bool is_full = true;
  bool has_angle = true;
  std::array<double, 3> weight{};
  bool is_outlier = false;
};

// Spot finding may split a reflection's tail off as a spot of its own, away from the centroid.
void drop_fragments(const Scan& scan, std::vector<Target>& targets) {
  // A fragment has a far stronger spot of the same index, too near in angle to be another passage
  // through the Ewald sphere.
  constexpr double kSamePassage = radians(5), kFragmentRatio = 3;
  std::vector<std::pair<uint64_t, uint32_t>> by_index(targets.size());
  for (uint32_t i = 0; i < targets.size(); ++i) by_index[i] = {targets[i].spot->hkl.key(), i};
  parallel_sort(by_index);
  targets = ordered_collect<Target>(targets.size(), 256, [&](auto& kept, size_t i) {
    const Spot& own = *targets[i].spot;
    const auto is_parent = [&](const auto& entry) {
      const Spot& other = *targets[entry.second].spot;
      return other.intensity > kFragmentRatio * own.intensity &&
             std::abs(other.z - own.z) * scan.width < kSamePassage;
    };
    if (std::ranges::none_of(std::ranges::equal_range(by_index, own.hkl.key(), {},
                                                      &std::pair<uint64_t, uint32_t>::first),
                             is_parent)) {
      kept.push_back(targets[i]);
    }
  });
}

std::vector<Target> choose_targets(const Experiment& experiment, const std::vector<Spot>& spots,
                                   size_t max_count) {
  std::vector<size_t> indexed;
  for (size_t i = 0; i < spots.size(); ++i) {
    if (spots[i].is_indexed()) indexed.push_back(i);
  }
  // Spots that two lattices share go to the nearer one, and would so push the lattices apart.
  const auto is_shared = [&](size_t i) { return spots[i].is_shared; };
  if (4 * static_cast<size_t>(std::ranges::count_if(indexed, is_shared)) < 3 * indexed.size()) {
    std::erase_if(indexed, is_shared);
  }
  const std::vector<size_t> chosen = spread_indices(indexed.size(), max_count);
  auto targets = ordered_collect<Target>(chosen.size(), 256, [&](auto& found, size_t i) {
    const size_t n = indexed[chosen[i]];
    const Spot& spot = spots[n];
    const Vec3 ray = experiment.detector.panels[spot.panel].ray(spot.centroid);
    const double zeta = std::abs(zeta_of(ray, experiment.goniometer.axis, experiment.beam.s0()));
    const auto is_read = [&](int number) {
      return experiment.scan.frames.contains(number) && !experiment.scan.is_excluded(number);
    };
    const bool full = is_read(spot.box.z0) && is_read(spot.box.z1 + 1);
    if (zeta >= kMinZeta) found.push_back({n, &spot, zeta, full, full});
  });
  drop_fragments(experiment.scan, targets);
  // On a narrow wedge a rough angle is better than none.
  const auto full = std::ranges::count(targets, true, &Target::is_full);
  if (full < std::max<ptrdiff_t>(std::ssize(targets) / 2, 100)) {
    for (Target& target : targets) target.has_angle = true;
  }
  return targets;
}

// Bins the spots by intensity and by zeta, on which their errors depend: up to 4 x 4 bins, of at
// least 100 spots each.
std::vector<std::vector<size_t>> error_bins(const std::vector<Target>& targets) {
  const auto split = [](std::vector<size_t> members, size_t parts, const auto& key) {
    members = sorted_by(members, key);
    std::vector<std::vector<size_t>> pieces(parts);
    for (size_t i = 0; i < members.size(); ++i) {
      pieces[i * parts / members.size()].push_back(members[i]);
    }
    return pieces;
  };
  const auto parts = std::clamp<size_t>(static_cast<size_t>(std::sqrt(targets.size() / 100)), 1, 4);
  std::vector<std::vector<size_t>> bins;
  for (const auto& alike : split(spread_indices(targets.size(), targets.size()), parts,
                                 [&](size_t i) { return targets[i].spot->intensity; })) {
    std::ranges::move(split(alike, parts, [&](size_t i) { return targets[i].zeta; }),
                      std::back_inserter(bins));
  }
  return bins;
}

double chi_squared(const Target& target, const std::optional<SpotPrediction>& predicted) {
  if (!predicted) return 2 * kOutlierChiSquared;
  double sum = 0;
  for (int k = 0; k < 3; ++k) sum += target.weight[k] * square(predicted->residual[k]);
  return sum;
}

class GeometryRefinement {
 public:
  GeometryRefinement(Experiment experiment, std::vector<Target> targets, int intervals,
                     GeometryParameters::Free free, GeometryParameters::Extras extras)
      : targets_(std::move(targets)),
        bins_(error_bins(targets_)),
        parameters_(experiment, intervals, free, extras),
        model_(evaluate(std::move(experiment), std::vector<double>(parameters_.size()))) {}

  RefineResult run() {
    const auto reweighted_equations = [&](State& model) {
      reweight();
      model.cost = cost_of(model);
      return linearise();
    };
    const bool converged = levenberg_marquardt(model_, kSchedule, reweighted_equations,
                                               std::bind_front(&GeometryRefinement::shifted, this));
    reweight();
    constrain_cell(model_.experiment.indexed_crystal());
    RefineResult result{.experiment = model_.experiment, .converged = converged};
    std::array<double, 3> counts{}, weights{};
    for (size_t i = 0; i < targets_.size(); ++i) {
      (targets_[i].is_outlier ? result.outliers : result.used).push_back(targets_[i].index);
      const auto& predicted = model_.predictions[i];
      if (targets_[i].is_outlier || !predicted) continue;
      for (int k = 0; k < (targets_[i].has_angle ? 3 : 2); ++k) {
        result.rmsd[k] += square(predicted->residual[k]);
        ++counts[k];
        result.weighted_rmsd[k] += targets_[i].weight[k] * square(predicted->residual[k]);
        weights[k] += targets_[i].weight[k];
      }
    }
    for (int k = 0; k < 3; ++k) {
      result.rmsd[k] = std::sqrt(result.rmsd[k] / counts[k]);
      result.weighted_rmsd[k] = std::sqrt(result.weighted_rmsd[k] / weights[k]);
    }
    return result;
  }

  // Rao's score test, on a model that was refined without the extra parameters: which of them
  // would lower chi-squared by more than their number warrants.
  GeometryParameters::Extras needed_extras(int intervals) {
    reweight();
    const auto score = [&](GeometryParameters::Extras extras) {
      parameters_ = GeometryParameters(model_.experiment, intervals,
                                       GeometryParameters::Free::cell_along_scan, extras);
      model_.total_shifts.assign(parameters_.size(), 0);
      return linearise().gain() -
             required_gain(parameters_.size(), 3 * static_cast<double>(targets_.size()));
    };
    const double plain = score({});
    return {score({.crystal_position = true}) > plain,
            model_.experiment.detector.module_count() > 1 && score({.modules = true}) > plain};
  }

 private:
  struct State {
    Experiment experiment;
    // The sum of all shifts so far, on which the restraints act.
    std::vector<double> total_shifts;
    std::vector<std::optional<SpotPrediction>> predictions;
    double cost = 0;
  };

  State evaluate(Experiment experiment, std::vector<double> total_shifts) const {
    State state{std::move(experiment), std::move(total_shifts)};
    state.predictions.resize(targets_.size());
    parallel_each(targets_.size(), 64, [&](size_t i) {
      state.predictions[i] = predict_spot(state.experiment, *targets_[i].spot);
    });
    state.cost = cost_of(state);
    return state;
  }

  State shifted(const State& from, std::vector<double> shifts) const {
    Experiment experiment = from.experiment;
    parameters_.apply(shifts, experiment);
    for (size_t i = 0; i < shifts.size(); ++i) shifts[i] += from.total_shifts[i];
    return evaluate(std::move(experiment), std::move(shifts));
  }

  // A bin's standard deviation, from the median residual, which outliers do not move. An angle's
  // error grows as 1 / zeta, so its residuals are multiplied by zeta.
  double sigma_of(const std::vector<size_t>& members, int axis) const {
    std::vector<double> sizes;
    for (const size_t i : members) {
      const auto& predicted = model_.predictions[i];
      if (predicted && (axis < 2 || targets_[i].is_full)) {
        sizes.push_back(std::abs(predicted->residual[axis]) * (axis < 2 ? 1 : targets_[i].zeta));
      }
    }
    return sizes.size() < 5 ? 1 : std::max(kSigmaPerMad * median(sizes), kMinSigma);
  }

  void reweight() {
    parallel_for(bins_.size(), [&](size_t c) {
      const std::array sigma{sigma_of(bins_[c], 0), sigma_of(bins_[c], 1), sigma_of(bins_[c], 2)};
      for (const size_t i : bins_[c]) {
        Target& target = targets_[i];
        const Box& box = target.spot->box;
        const double cut_sigma = target.is_full ? 0 : (box.z1 - box.z0) / 2.0;
        target.weight = {
            1 / square(sigma[0]), 1 / square(sigma[1]),
            target.has_angle ? 1 / (square(sigma[2] / target.zeta) + square(cut_sigma)) : 0};
        target.is_outlier = chi_squared(target, model_.predictions[i]) > kOutlierChiSquared;
      }
    });
  }

  double cost_of(const State& state) const {
    double sum = parameters_.restraints().penalty(state.total_shifts);
    for (size_t i = 0; i < targets_.size(); ++i) {
      if (!targets_[i].is_outlier) sum += chi_squared(targets_[i], state.predictions[i]);
    }
    return sum;
  }

  NormalEquations linearise() const {
    struct Sum {
      NormalEquations equations;
      std::array<std::vector<Term>, 3> rows;
      void operator+=(const Sum& other) { equations += other.equations; }
    };
    const auto add = [&](Sum& sum, size_t i) {
      const Target& target = targets_[i];
      const auto& predicted = model_.predictions[i];
      if (target.is_outlier || !predicted) return;
      parameters_.derivatives(model_.experiment, *target.spot, *predicted, sum.rows);
      for (int k = 0; k < 3; ++k) {
        sum.equations.add(sum.rows[k], predicted->residual[k], target.weight[k]);
      }
    };
    Sum total = ordered_sum(targets_.size(), 40 + square<size_t>(parameters_.size()) / 100,
                            Sum{NormalEquations(parameters_.size()), {}}, add);
    parameters_.restraints().apply(model_.total_shifts, total.equations);
    return total.equations;
  }

  std::vector<Target> targets_;
  std::vector<std::vector<size_t>> bins_;
  GeometryParameters parameters_;
  State model_;
};

// Restraints act on the moves, so the crystal starts as a constant one, apart from its slips.
Experiment starting_model(Experiment start, int intervals, bool holds_instrument) {
  const FrameRange& frames = start.scan.frames;
  Crystal& crystal = start.indexed_crystal();
  crystal.scan_points.assign(intervals > 0 ? frames.count() + 1 : 0, crystal.basis);
  for (const Slip& slip : start.slips) {
    const int first_after = slip.frame - frames.first + 1;
    const double before = 1.0 * first_after / (frames.count() + 1);
    for (int i = 0; i < std::ssize(crystal.scan_points); ++i) {
      crystal.scan_points[i] = rotation(slip.rotation * (i < first_after ? before - 1 : before)) *
                               crystal.scan_points[i];
    }
  }
  constrain_cell(crystal);
  if (holds_instrument) return start;
  start.crystal_positions.clear();
  if (intervals == 0) start.slips.clear();
  for (Panel& panel : start.detector.panels) {
    for (Module& module : panel.modules) module.shift = {};
  }
  return start;
}

void require_enough(size_t count) {
  if (count >= kMinSpots) return;
  throw NoResult("refinement_failed",
                 fmt::format("Only {} indexed spots agree with the model, and refinement needs {}. "
                             "Try more frames, or check the beam centre and the distance.",
                             count, kMinSpots));
}

}  // namespace

void RefineResult::mark(std::vector<Spot>& spots) const {
  for (Spot& spot : spots) spot.used_in_refinement = spot.is_outlier = false;
  for (const size_t i : used) spots[i].used_in_refinement = true;
  for (const size_t i : outliers) spots[i].is_outlier = true;
}

RefineResult refine(const Experiment& experiment, const std::vector<Spot>& spots,
                    const RefineOptions& options) {
  std::vector<Target> targets = choose_targets(experiment, spots, options.max_spots);
  require_enough(targets.size());
  const Scan& scan = experiment.scan;
  const int intervals =
      options.scan_varying
          ? std::min({static_cast<int>(std::lround(degrees(scan.span()) / options.knot_spacing)),
                      static_cast<int>(targets.size() / kSpotsPerKnot), scan.frames.count() / 2,
                      kMaxIntervals})
          : 0;
  using Free = GeometryParameters::Free;
  const auto fit = [&](const Experiment& start, GeometryParameters::Extras extras) {
    const auto stage = [&](const Experiment& from, Free free) {
      return GeometryRefinement(from, targets, intervals, free, extras).run();
    };
    if (options.holds_instrument) return stage(start, Free::only_crystal);
    RefineResult first = stage(start, Free::distance);
    return intervals == 0 ? first : stage(first.experiment, Free::cell_along_scan);
  };
  const Experiment start = starting_model(experiment, intervals, options.holds_instrument);
  RefineResult result = fit(start, {});
  if (intervals > 0 && !options.holds_instrument) {
    const auto extras = GeometryRefinement(result.experiment, targets, 0, Free::distance, {})
                            .needed_extras(intervals);
    if (extras.crystal_position || extras.modules) result = fit(start, extras);
  }
  require_enough(result.used.size());
  return result;
}

}  // namespace harker
