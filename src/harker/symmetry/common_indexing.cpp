#include "harker/symmetry/common_indexing.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/symmetry/laue_scores.h"

namespace harker {
namespace {

constexpr double kSameCell = 0.05;

// The subgroup for which there is evidence, as opposed to none against.
LaueGroup proven_symmetry(const LaueGroup& lattice, std::span<const Normalised> intensities) {
  const std::vector<ElementScore> elements = score_elements(lattice, intensities);
  return std::ranges::max(lattice.subgroups(), {}, [&](const LaueGroup& laue) {
    return score_laue_group(laue, elements) - 0.1 * laue.order();
  });
}

// A correlation, less what chance may have added.
double credit(const Correlation& correlation) {
  if (correlation.count() < 5 || std::isnan(correlation.value())) return 0;
  return std::atanh(std::min(correlation.value(), 0.999)) - 2 / std::sqrt(correlation.count());
}

}  // namespace

Correlation agreement(const std::vector<Normalised>& merged, const LaueGroup& laue,
                      std::span<const Normalised> intensities, const BasisChange& change) {
  Correlation correlation;
  for (const Normalised& n : intensities) {
    if (!n.is_telling) continue;
    const Miller hkl = laue.representative(change.apply(n.hkl).value_or(Miller{}));
    const auto match = std::ranges::lower_bound(merged, hkl, {}, &Normalised::hkl);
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

CommonIndexing index_alike(const std::vector<Sweep>& sweeps, const ResolutionRange& range) {
  const UnsetVector<Observation> observations = gather_observations(sweeps, range);
  const auto own = [&](size_t n) {
    return std::span(std::ranges::equal_range(observations, n, {}, &Observation::sweep));
  };
  // The largest sweep leads, since it knows its symmetry best.
  std::vector<size_t> order = spread_indices(sweeps.size(), sweeps.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t n) { return own(n).size(); });

  CommonIndexing common{.changes = std::vector<BasisChange>(sweeps.size())};
  RealBasis leader;
  Matrix<Indices, Indices> metrics;
  for (const size_t n : order) {
    const Crystal& crystal = sweeps[n].experiment.indexed_crystal();
    BasisChange change = to_reduced(crystal.cell(), crystal.group);
    const RealBasis basis = change.apply(crystal.basis.inverse());
    std::vector<Normalised> intensities = normalise(own(n), sweeps[n].experiment.scan);
    reindex(intensities, change);
    if (n == order.front()) {
      leader = basis;
    } else {
      const auto choices =
          matching_bases(Cell::of(basis), Cell::of(leader), SpaceGroup(), kSameCell);
      if (choices.empty()) {
        throw NoResult(
            "sweeps_differ",
            fmt::format("Sweep {} has the reduced cell {}, and sweep {} has {}. They are "
                        "not of one crystal form, or one is misindexed: process them "
                        "apart, or give --cell.",
                        n + 1, Cell::of(basis).text(), order.front() + 1, Cell::of(leader).text()));
      }
      const LaueGroup laue = proven_symmetry(
          lattice_symmetry(Cell::of(leader), kObliquityTolerance), common.intensities);
      const std::vector<Normalised> reference = merged_in(laue, common.intensities);
      // With no reflections in common, sweeps of one mounting still share their orientation.
      const BasisChange best = std::ranges::max(choices, {}, [&](const BasisChange& choice) {
        const double alignment = (leader.inverse() * choice.apply(basis)).dot(Mat3::identity());
        return credit(agreement(reference, laue, intensities, choice)) + 0.01 * alignment;
      });
      reindex(intensities, best);
      change = best * change;
    }
    common.changes[n] = change;
    metrics = metrics + change.apply(crystal.cell()).metric();
    if (common.intensities.empty()) std::swap(common.intensities, intensities);
    common.intensities.insert(common.intensities.end(), intensities.begin(), intensities.end());
  }
  common.cell = Cell::of(metrics * (1 / static_cast<double>(sweeps.size())));
  return common;
}

}  // namespace harker
