#include "harker/scale/twin_components.h"

#include <numeric>

#include "harker/core/statistics.h"
#include "harker/index/lattice_relation.h"

namespace harker {

bool share_frames(const Experiment& first, const Experiment& second) {
  return first.has_geometry && first.images.path == second.images.path &&
         first.scan.frames.first == second.scan.frames.first &&
         first.scan.frames.last == second.scan.frames.last;
}

std::optional<TwinComponents> find_twin_components(const std::vector<Sweep>& sweeps,
                                                   const ScaleResult& scaled) {
  // One mounting keeps a lattice's orientation to this from sweep to sweep.
  constexpr double kSameComponent = radians(1.5);
  std::vector<size_t> first_frames;
  for (size_t n = 0; n < sweeps.size(); ++n) {
    if (share_frames(sweeps[0].experiment, sweeps[n].experiment)) first_frames.push_back(n);
  }
  if (first_frames.size() < 2) return std::nullopt;
  TwinComponents twin;
  for (const Sweep& sweep : sweeps) {
    const auto angle_to = [&](size_t n) {
      return misorientation(sweeps[n].experiment.indexed_crystal(),
                            sweep.experiment.indexed_crystal())
          .value_or(kPi);
    };
    const auto nearest = std::ranges::min_element(first_frames, {}, angle_to);
    if (angle_to(*nearest) > kSameComponent) return std::nullopt;
    twin.of_sweep.push_back(nearest - first_frames.begin());
  }
  for (const size_t n : first_frames) twin.fractions.push_back(median(scaled.frames[n].scale));
  const double total = std::accumulate(twin.fractions.begin(), twin.fractions.end(), 0.0);
  for (double& fraction : twin.fractions) fraction /= total;
  return twin;
}

}  // namespace harker
