// Integrated sweeps of a tetragonal crystal, in whose intensities tests plant faults.
#pragma once

#include <functional>

#include "support/models.h"

namespace harker::test {

inline const Geometry kPlantedGeometry{{50, 50, 70, 90, 90, 90}, "P422", 2.6, 1, 120, 1};

inline double true_intensity(const Prediction& p) {
  static const SpaceGroup kGroup = group("P422");
  return 2000 * wilson_intensity(kGroup, p.hkl);
}
/// The intensities of another structure in the same group.
inline double unrelated_intensity(const Prediction& p) {
  static const SpaceGroup kGroup = group("P422");
  return 2000 * Random(5, kGroup.to_asu(p.hkl).hkl.key()).exponential();
}

inline Sweep planted_sweep(const std::function<double(const Prediction&)>& intensity,
                           Geometry geometry = kPlantedGeometry, uint64_t seed = 1) {
  geometry.seed = seed;
  return make_integrated(make_experiment(geometry), intensity, 25, seed);
}

}  // namespace harker::test
