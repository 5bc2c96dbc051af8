#include "harker/index/satellites.h"

#include <algorithm>

#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/index/assign.h"

namespace harker {

std::optional<Satellites> find_satellites(const Sweep& sweep) {
  // A shorter q, in indices, is lost in the main spots' tails. Satellites lie within kRadius of q.
  constexpr double kMinOffset = 0.18, kRadius = 0.06;
  const Experiment& experiment = sweep.experiment;
  const Crystal& crystal = experiment.indexed_crystal();
  const RealBasis basis = to_reduced(crystal.cell(), crystal.group).apply(crystal.basis.inverse());
  const std::vector<Assignment> assigned = assign_spots(experiment, sweep.spots);
  std::vector<FractionalIndex> offsets;
  for (size_t i = 0; i < assigned.size(); ++i) {
    if (assigned[i].residual < kMinOffset - kRadius) continue;
    offsets.push_back(index_residual(basis * reciprocal_point(experiment, sweep.spots[i])));
  }
  const auto near = [&](const FractionalIndex& q) {
    return static_cast<size_t>(std::ranges::count_if(offsets, [&](const FractionalIndex& f) {
      return std::min(index_residual(f - q).length_squared(),
                      index_residual(f + q).length_squared()) < square(kRadius);
    }));
  };
  Satellites best;
  for (const size_t i : spread_indices(offsets.size(), 200)) {
    if (offsets[i].length() < kMinOffset) continue;
    if (const size_t count = near(offsets[i]); count > best.count) best = {offsets[i], count};
  }
  // The cluster must matter to the sweep, and stand clear of random spots. It must also be a peak
  // along its own direction, where tails and streaks fill the way from the lattice point.
  constexpr double kMinSatellites = 15, kMinFraction = 0.005, kMinOverChance = 10;
  const double by_chance = 8 * kPi / 3 * std::pow(kRadius, 3) * static_cast<double>(offsets.size());
  const double beside =
      static_cast<double>(std::max(near(best.offset * 0.7), near(best.offset * 1.3)));
  const double needed =
      std::max({kMinSatellites, kMinFraction * static_cast<double>(assigned.size()),
                kMinOverChance * by_chance, best.offset.length() < 0.3 ? 2 * beside : 4 * beside});
  return static_cast<double>(best.count) >= needed ? std::optional(best) : std::nullopt;
}

}  // namespace harker
