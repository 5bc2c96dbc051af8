#include <gtest/gtest.h>

#include "harker/scale/merge.h"
#include "harker/scale/merging_statistics.h"
#include "harker/symmetry/symmetry.h"
#include "support/planted.h"

namespace harker::test {
namespace {

TEST(Reference, SettlesAnAmbiguousIndexingOrSaysThatItCannot) {
  const Geometry geometry{{50, 50, 60, 90, 90, 120}, "P31", 3, 1, 60, 1};
  const SpaceGroup own = group("P31");
  const auto intensity = [&](const Prediction& p) { return 2000 * wilson_intensity(own, p.hkl); };
  const ScaleResult first = scale({planted_sweep(intensity, geometry)});
  const MergedData reference{own, first.cell, 1, merge(uniques_of(first), 3)};
  for (uint64_t seed = 2; seed < 8; ++seed) {
    std::vector sweeps{planted_sweep(intensity, geometry, seed)};
    disguise(sweeps[0], seed);
    const SymmetryResult result = find_symmetry(sweeps, {{first.cell, own}, {}, &reference});
    result.apply(sweeps);
    Correlation with_truth;
    for (const Reflection& r : sweeps[0].reflections) {
      with_truth.add(r.summed.value, intensity(r.predicted));
    }
    EXPECT_GT(with_truth.value(), 0.99);
    EXPECT_TRUE(result.warnings.empty());
  }
  EXPECT_EQ(find_symmetry({planted_sweep(unrelated_intensity, geometry)},
                          {{first.cell, own}, {}, &reference})
                .warnings.at(0)
                .code,
            "reference_disagrees");
}

}  // namespace
}  // namespace harker::test
