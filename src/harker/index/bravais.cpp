#include "harker/index/bravais.h"

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/refine/refine.h"
#include "harker/refine/residual.h"

namespace harker {
namespace {

// A lattice fits if its constraints raise the residuals by at most this factor. Even the true one
// raises them, since a triclinic cell's free parameters absorb some of the detector's distortion.
constexpr double kMaxResidualRatio = 1.4;
constexpr size_t kMaxBravaisSpots = 1500;

// The median size of the residuals along x, y and z.
std::array<double, 3> median_residuals(const Sweep& sweep) {
  std::array<std::vector<double>, 3> sizes;
  for (const Spot& spot : sweep.spots) {
    const auto predicted = predict_spot(sweep.experiment, spot);
    for (int k = 0; k < 3; ++k) {
      sizes[k].push_back(predicted ? std::abs(predicted->residual[k]) : 1e3);
    }
  }
  return {median(sizes[0]), median(sizes[1]), median(sizes[2])};
}

Sweep refined_in(Sweep sweep, const Setting& setting) {
  sweep.change_basis(setting.change, setting.group);
  sweep.experiment = refine(sweep.experiment, sweep.spots, {.scan_varying = false}).experiment;
  return sweep;
}

}  // namespace

std::vector<BravaisCandidate> find_bravais_lattice(const Experiment& experiment,
                                                   const std::vector<Spot>& spots) {
  std::vector<const Spot*> indexed;
  for (const Spot& spot : spots) {
    if (spot.is_indexed()) indexed.push_back(&spot);
  }
  Sweep triclinic{experiment};
  for (const size_t i : spread_indices(indexed.size(), kMaxBravaisSpots)) {
    triclinic.spots.push_back(*indexed[i]);
  }
  triclinic = refined_in(triclinic, {});
  const std::array<double, 3> free = median_residuals(triclinic);

  const Cell reduced = experiment.indexed_crystal().cell();
  std::vector<LaueGroup> groups = lattice_symmetry(reduced, kObliquityTolerance).subgroups();
  const auto distortion = [&](const LaueGroup& g) {
    return g.symmetrized(reduced).distance_to(reduced);
  };
  std::ranges::stable_sort(
      groups, {}, [&](const LaueGroup& g) { return std::pair(-g.order(), distortion(g)); });

  std::vector<BravaisCandidate> tried;
  for (const LaueGroup& laue : groups) {
    const Setting setting = symmorphic_setting_of(laue, reduced);
    if (!is_holohedry(setting)) continue;
    try {
      const Sweep constrained = refined_in(triclinic, setting);
      const std::array<double, 3> held = median_residuals(constrained);
      double squares = 0;
      for (int k = 0; k < 3; ++k) squares += square((held[k] + 1e-3) / (free[k] + 1e-3));
      const double ratio = std::sqrt(squares / 3);
      tried.push_back({setting, constrained.experiment.indexed_crystal().cell(), ratio,
                       ratio <= kMaxResidualRatio});
    } catch (const NoResult&) {
      tried.push_back({setting, setting.change.apply(reduced), kNotMeasured, false});
    }
    if (tried.back().fits) break;
  }
  return tried;
}

}  // namespace harker
