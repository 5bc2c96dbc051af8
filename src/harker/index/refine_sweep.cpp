#include "harker/index/refine_sweep.h"

#include <utility>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/index/assign.h"
#include "harker/index/lattice_fit.h"
#include "harker/index/lattice_relation.h"
#include "harker/index/other_lattices.h"
#include "harker/index/split_crystal.h"
#include "harker/refine/slips.h"

namespace harker {
namespace {

// A crystal that moves along the scan indexes spots that a fixed one could not. So refinement is
// repeated, up to this many times, while it raises the number of indexed spots by this percentage.
constexpr int kMaxRefinementRounds = 3;
constexpr size_t kMinGainPercent = 2;
constexpr size_t kMaxSlips = 4;
// So many spots are enough for the rounds that only decide what the model must have.
constexpr size_t kRoughSpots = 3000;
// Chance alone gives a false lattice about this much of the first one's intensity.
constexpr double kMinLatticeStrength = 0.01;

RefinedSweep refine_and_index(const Experiment& start, std::vector<Spot>& spots,
                              const RefineOptions& options) {
  RefinedSweep refined{{start},
                       static_cast<size_t>(std::ranges::count_if(spots, &Spot::is_indexed))};
  for (int round = 0; round < kMaxRefinementRounds; ++round) {
    refined.fit = refine(refined.fit.experiment, spots, options);
    const size_t before =
        std::exchange(refined.indexed, assign_indices(refined.fit.experiment, spots));
    if (100 * refined.indexed < (100 + kMinGainPercent) * before) break;
  }
  return refined;
}

RefinedSweep with_slips(RefinedSweep refined, std::vector<Spot>& spots,
                        const RefineOptions& options) {
  while (refined.fit.experiment.slips.size() < kMaxSlips) {
    Experiment trial = refined.fit.experiment;
    const auto slip = find_slip(trial, spots);
    if (!slip || trial.indexed_crystal().scan_points.empty()) break;
    trial.slips.push_back(*slip);
    RefinedSweep stepped = refine_and_index(trial, spots, options);
    // A quick but smooth movement goes back into the spline, and leaves little in the step.
    const double angle = stepped.fit.experiment.slips.back().rotation.length();
    if (angle < std::max(kMinSlip, slip->rotation.length() / 2)) {
      assign_indices(refined.fit.experiment, spots);
      break;
    }
    refined = std::move(stepped);
  }
  return refined;
}

// Gives each of the other lattices its domains, if it has any.
void split_other_lattices(Sweep& sweep, RefineOptions options) {
  options.holds_instrument = true;
  for (int n = 1; n <= std::ssize(sweep.experiment.other_lattices); ++n) {
    const Experiment view = sweep.experiment.seen_from(n);
    assign_indices(view, sweep.spots);
    try {
      if (const auto split = refine_split_crystal(view, sweep.spots, options)) {
        sweep.experiment.other_lattices[n - 1].crystal = split->experiment.indexed_crystal();
      }
    } catch (const NoResult&) {
      continue;  // it stays whole
    }
  }
}

// A twin's lattices are related exactly, and only that keeps their coincident spots coincident. So
// a lattice takes the law's orientation, unless its spots then fit worse by this factor.
void impose_twin_laws(Sweep& sweep) {
  constexpr double kMaxTwinResidualRatio = 1.15;
  for (int n = 1; n <= std::ssize(sweep.experiment.other_lattices); ++n) {
    const Crystal& first = sweep.experiment.indexed_crystal();
    const auto law = find_twin_law(first, sweep.experiment.lattice(n));
    if (!law || sweep.experiment.other_lattices[n - 1].has_own_experiment) continue;
    Experiment exact = sweep.experiment;
    Crystal& twin = exact.lattice(n) = {first.basis * law->matrix, first.group, first.scan_points};
    for (ReciprocalBasis& point : twin.scan_points) point = point * law->matrix;
    const std::vector<Spot> sample = bare_sample(sweep.spots, kRoughSpots);
    const auto residual = [&](const Experiment& experiment) {
      return median_of(assign_spots(experiment, sample), [&](const Assignment& a) {
        return a.lattice == n && a.runner_up > kCloseFit ? a.residual : kNotMeasured;
      });
    };
    if (!(residual(exact) > kMaxTwinResidualRatio * residual(sweep.experiment))) {
      sweep.experiment = std::move(exact);
    }
  }
}

// Takes out the lattices that may be domains of an earlier one, and returns them.
std::vector<OtherLattice> take_near_lattices(Experiment& experiment) {
  std::vector<OtherLattice> near;
  for (auto n = static_cast<int>(experiment.other_lattices.size()); n > 0; --n) {
    if (experiment.other_lattices[n - 1].has_own_experiment ||
        !is_near_earlier_lattice(experiment, n)) {
      continue;
    }
    near.push_back(experiment.other_lattices[n - 1]);
    experiment.other_lattices.erase(experiment.other_lattices.begin() + n - 1);
  }
  return near;
}

}  // namespace

RefinedSweep refine_sweep(Sweep& sweep, const RefineOptions& options) {
  Experiment& experiment = sweep.experiment;
  experiment.slips.clear();
  experiment.indexed_crystal().domains.clear();
  for (OtherLattice& other : experiment.other_lattices) other.crystal.domains.clear();
  const std::vector<OtherLattice> near = take_near_lattices(experiment);
  if (!near.empty()) assign_indices(experiment, sweep.spots);
  RefineOptions rough = options;
  rough.max_spots = std::min(options.max_spots, kRoughSpots);
  RefinedSweep refined = refine_and_index(experiment, sweep.spots, rough);
  if (sweep.wedges.empty()) refined = with_slips(std::move(refined), sweep.spots, rough);
  experiment = refined.fit.experiment;
  if (auto split = refine_split_crystal(experiment, sweep.spots, options)) {
    refined.fit = std::move(*split);
  } else if (refined.indexed > rough.max_spots) {
    refined.fit = refine(experiment, sweep.spots, options);
  }
  experiment = refined.fit.experiment;
  for (const OtherLattice& lattice : near) {
    if (!is_known_domain(experiment, lattice.crystal)) experiment.other_lattices.push_back(lattice);
  }
  refit_other_lattices(sweep, options.scan_varying);
  // A lattice that was found among the spots that a constant crystal missed has now lost them.
  std::erase_if(experiment.other_lattices, [](const OtherLattice& other) {
    return other.strength < kMinLatticeStrength && !other.has_own_experiment;
  });
  impose_twin_laws(sweep);
  split_other_lattices(sweep, options);
  refined.indexed = assign_indices(experiment, sweep.spots);
  refined.fit.mark(sweep.spots);
  return refined;
}

}  // namespace harker
