#include "harker/symmetry/common_indexing.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/crystal/cell_groups.h"
#include "harker/crystal/lattice.h"
#include "harker/symmetry/indexing_solver.h"
#include "harker/symmetry/joint_indexing.h"
#include "harker/symmetry/laue_scores.h"

namespace harker {
namespace {

// From so many sweeps on, they are indexed all at once and not one after another.
constexpr size_t kMinJointSweeps = 10;
// Crystals whose orientations are related by a rotation with this trace, of 10 degrees or less, are
// of one mounting.
constexpr double kSameMountingTrace = 2.97;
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

double trace_between(const RealBasis& leader, const RealBasis& other) {
  return (leader.inverse() * other).dot(Mat3::identity());
}

// Gives each sweep the one indexing that brings it into line with all the others. Where the
// intensities say nothing, that is the one of the leader's orientation or else of the nearest cell.
void settle_indexings(std::vector<ReducedSweep>& sweeps, const RealBasis& leader,
                      const std::optional<SpaceGroup>& known) {
  std::vector<std::vector<ESquared>> intensities(sweeps.size());
  std::vector<Cell> cells(sweeps.size());
  parallel_for(sweeps.size(), [&](size_t n) {
    ReducedSweep& sweep = sweeps[n];
    const auto mounted = std::ranges::find_if(sweep.indexings, [&](const BasisChange& change) {
      return trace_between(leader, change.apply(sweep.basis)) > kSameMountingTrace;
    });
    sweep.indexings = {mounted != sweep.indexings.end() ? *mounted : sweep.indexings.front()};
    cells[n] = Cell::of(sweep.indexings.front().apply(sweep.basis));
    reindex(intensities[n] = sweep.intensities, sweep.indexings.front());
  });
  const std::vector<IntMatrix> more = index_jointly(intensities, Cell::median_of(cells), known);
  for (size_t n = 0; n < sweeps.size(); ++n) {
    sweeps[n].indexings.front() = BasisChange(more[n]) * sweeps[n].indexings.front();
  }
}

// The Laue group in which to compare is found afresh from the sweeps that are merged so far.
std::vector<double> score_indexings(const ReducedSweep& sweep, const RealBasis& leader,
                                    std::span<const ESquared> so_far) {
  if (sweep.indexings.size() == 1) return {0};
  const LaueGroup laue =
      proven_symmetry(lattice_symmetry(Cell::of(leader), kObliquityTolerance), so_far);
  const std::vector<ESquared> merged = merge_equivalents(laue, so_far);
  std::vector<double> scores(sweep.indexings.size());
  std::ranges::transform(sweep.indexings, scores.begin(), [&](const BasisChange& change) {
    return lower_bound_of_z(correlation_with(merged, laue, sweep.intensities, change)) +
           kOrientationWeight * trace_between(leader, change.apply(sweep.basis));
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

std::vector<CellGroup> group_by_cell(const std::vector<Sweep>& sweeps) {
  std::vector<Cell> cells(sweeps.size());
  std::ranges::transform(sweeps, cells.begin(), [](const Sweep& sweep) {
    const Crystal& crystal = sweep.experiment.indexed_crystal();
    return to_reduced(crystal.cell(), crystal.group).apply(crystal.cell());
  });
  return group_by_cell(cells);
}

CommonIndexing index_consistently(const std::vector<Sweep>& sweeps, const ResolutionRange& range,
                                  const std::optional<SpaceGroup>& known) {
  const UnsetVector<Observation> observations = gather_observations(sweeps, range);
  const auto own = [&](size_t n) {
    return std::span(std::ranges::equal_range(observations, n, {}, &Observation::sweep));
  };
  // The largest sweep leads, since it knows its symmetry best.
  std::vector<size_t> order = spread_indices(sweeps.size(), sweeps.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t n) { return own(n).size(); });

  std::vector<ReducedSweep> reduced(sweeps.size());
  const RealBasis& leader = reduced.at(order.at(0)).basis;
  parallel_for(sweeps.size(), [&](size_t n) {
    const Crystal& crystal = sweeps[n].experiment.indexed_crystal();
    const BasisChange reduce = to_reduced(crystal.cell(), crystal.group);
    ReducedSweep& sweep = reduced[n];
    sweep = {reduce, reduce.apply(crystal.basis.inverse()),
             normalise(own(n), sweeps[n].experiment.scan)};
    reindex(sweep.intensities, reduce);
  });
  // Sweeps that lie near the middle of their group may lie further from the one that leads.
  const bool are_grouped = group_by_cell(sweeps).size() == 1;
  for (const size_t n : std::span(order).subspan(1)) {
    ReducedSweep& sweep = reduced[n];
    const Cell cell = Cell::of(sweep.basis);
    sweep.indexings = matching_bases(cell, Cell::of(leader), SpaceGroup(), kSameCell);
    if (sweep.indexings.empty() && are_grouped && sweeps.size() > 2) {
      sweep.indexings = matching_bases(cell, Cell::of(leader), SpaceGroup(), 2.1 * kSameCell);
    }
    if (sweep.indexings.empty()) {
      throw NoResult("sweeps_differ",
                     fmt::format("Sweep {} has the reduced cell {}, and sweep {} has {}. They are "
                                 "not of one crystal form, or one is misindexed: process them "
                                 "apart, or give --cell.",
                                 n + 1, cell.text(), order.front() + 1, Cell::of(leader).text()));
    }
  }

  if (sweeps.size() >= kMinJointSweeps) settle_indexings(reduced, leader, known);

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
