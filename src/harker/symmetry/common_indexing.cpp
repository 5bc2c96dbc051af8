#include "harker/symmetry/common_indexing.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/symmetry/indexing_solver.h"
#include "harker/symmetry/laue_scores.h"

namespace harker {
namespace {

// Cells of one crystal form differ by less than this (Cell::distance_to).
constexpr double kSameCell = 0.05;
// With no reflections in common, sweeps of one mounting still share their orientation. This weight
// on the trace of the rotation between two crystals is small enough only to break ties.
constexpr double kOrientationWeight = 0.01;

// The subgroup for which there is evidence. The penalty keeps out rotations that were not measured.
LaueGroup proven_symmetry(const LaueGroup& lattice, std::span<const ESquared> intensities) {
  constexpr double kPenaltyPerRotation = 0.1;
  const std::vector<ElementScore> elements = score_elements(lattice, intensities);
  return std::ranges::max(lattice.subgroups(), {}, [&](const LaueGroup& laue) {
    return score_laue_group(laue, elements) - kPenaltyPerRotation * laue.order();
  });
}

// Fisher's z = atanh(CC), less two standard errors; 0 if the pairs are too few to mean anything.
double lower_bound_of_z(const Correlation& cc) {
  constexpr size_t kMinCommon = 5;
  if (cc.count() < kMinCommon || std::isnan(cc.value())) return 0;
  return std::atanh(std::min(cc.value(), 0.999)) - 2 / std::sqrt(cc.count());
}

struct ReducedSweep {
  BasisChange to_reduced;
  RealBasis basis;
  std::vector<ESquared> intensities;
  // The changes of basis that make the reduced cell look like the leading sweep's.
  std::vector<BasisChange> indexings{BasisChange()};
};

// The Laue group in which to compare is found afresh from the sweeps that are merged so far.
std::vector<double> score_indexings(const ReducedSweep& sweep, const RealBasis& leader,
                                    std::span<const ESquared> so_far) {
  if (sweep.indexings.size() == 1) return {0};
  const LaueGroup laue =
      proven_symmetry(lattice_symmetry(Cell::of(leader), kObliquityTolerance), so_far);
  const std::vector<ESquared> merged = merge_equivalents(laue, so_far);
  std::vector<double> scores(sweep.indexings.size());
  std::ranges::transform(sweep.indexings, scores.begin(), [&](const BasisChange& change) {
    const double trace = (leader.inverse() * change.apply(sweep.basis)).dot(Mat3::identity());
    return lower_bound_of_z(correlation_with(merged, laue, sweep.intensities, change)) +
           kOrientationWeight * trace;
  });
  return scores;
}

}  // namespace

Correlation correlation_with(const std::vector<ESquared>& merged, const LaueGroup& laue,
                             std::span<const ESquared> intensities, const BasisChange& change) {
  Correlation correlation;
  for (const ESquared& n : intensities) {
    if (!n.has_signal) continue;
    const Miller hkl = laue.representative(change.apply(n.hkl).value_or(Miller{}));
    const auto match = std::ranges::lower_bound(merged, hkl, {}, &ESquared::hkl);
    if (match != merged.end() && match->hkl == hkl) {
      correlation.add(compressed(n), compressed(*match));
    }
  }
  return correlation;
}

std::vector<size_t> sweeps_of_other_cells(const std::vector<Sweep>& sweeps) {
  std::vector<Cell> cells(sweeps.size());
  std::ranges::transform(sweeps, cells.begin(), [](const Sweep& sweep) {
    const Crystal& crystal = sweep.experiment.indexed_crystal();
    return to_reduced(crystal.cell(), crystal.group).apply(crystal.cell());
  });
  for (const Cell& cell : cells) {
    std::vector<size_t> others;
    for (size_t n = 0; n < cells.size(); ++n) {
      if (matching_bases(cells[n], cell, SpaceGroup(), kSameCell).empty()) others.push_back(n);
    }
    if (2 * others.size() < cells.size()) return others;
  }
  return {};
}

CommonIndexing index_consistently(const std::vector<Sweep>& sweeps, const ResolutionRange& range) {
  const UnsetVector<Observation> observations = gather_observations(sweeps, range);
  const auto own = [&](size_t n) {
    return std::span(std::ranges::equal_range(observations, n, {}, &Observation::sweep));
  };
  // The largest sweep leads, since it knows its symmetry best.
  std::vector<size_t> order = spread_indices(sweeps.size(), sweeps.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t n) { return own(n).size(); });

  std::vector<ReducedSweep> reduced(sweeps.size());
  const RealBasis& leader = reduced.at(order.at(0)).basis;
  for (const size_t n : order) {
    const Crystal& crystal = sweeps[n].experiment.indexed_crystal();
    const BasisChange reduce = to_reduced(crystal.cell(), crystal.group);
    ReducedSweep& sweep = reduced[n];
    sweep = {reduce, reduce.apply(crystal.basis.inverse()),
             normalise(own(n), sweeps[n].experiment.scan)};
    reindex(sweep.intensities, reduce);
    if (n == order.front()) continue;
    const Cell cell = Cell::of(sweep.basis);
    sweep.indexings = matching_bases(cell, Cell::of(leader), SpaceGroup(), kSameCell);
    if (sweep.indexings.empty()) {
      throw NoResult("sweeps_differ",
                     fmt::format("Sweep {} has the reduced cell {}, and sweep {} has {}. They are "
                                 "not of one crystal form, or one is misindexed: process them "
                                 "apart, or give --cell.",
                                 n + 1, cell.text(), order.front() + 1, Cell::of(leader).text()));
    }
  }

  CommonIndexing common{.changes = std::vector<BasisChange>(sweeps.size())};
  Matrix<Indices, Indices> metrics;
  const auto scores = [&](size_t n) {
    return score_indexings(reduced[n], leader, common.intensities);
  };
  const auto add = [&](size_t n, size_t indexing) {
    const BasisChange& change = reduced[n].indexings[indexing];
    std::vector<ESquared> intensities = std::move(reduced[n].intensities);
    if (change != BasisChange()) reindex(intensities, change);
    common.changes[n] = change * reduced[n].to_reduced;
    metrics =
        metrics + common.changes[n].apply(sweeps[n].experiment.indexed_crystal().cell()).metric();
    if (common.intensities.empty()) std::swap(common.intensities, intensities);
    common.intensities.insert(common.intensities.end(), intensities.begin(), intensities.end());
  };
  solve_indexing({std::move(order), scores, add});
  common.cell = Cell::of(metrics * (1 / static_cast<double>(sweeps.size())));
  return common;
}

}  // namespace harker
