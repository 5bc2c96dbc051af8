// Radiation damage, outlier sweeps and ice, planted in integrated intensities.
#include <gtest/gtest.h>

#include "harker/experiment/ice.h"
#include "harker/scale/damage.h"
#include "harker/scale/ice_outliers.h"
#include "harker/scale/merging_statistics.h"
#include "harker/scale/outlier_sweeps.h"
#include "harker/symmetry/common_indexing.h"
#include "support/planted.h"

namespace harker::test {
namespace {

TEST(Damage, FramesThatOnlyFadeStayAndThoseThatChangeGo) {
  const Geometry wide{kPlantedGeometry.cell, "P422", 3, 1, 300, 1};
  const auto fading = [](const Prediction& p) {
    return std::exp(-15 * p.z / 300 / (2 * square(p.d)));
  };
  const std::vector faded{
      planted_sweep([&](const Prediction& p) { return true_intensity(p) * fading(p); }, wide)};
  EXPECT_NEAR(b_rise(scale(faded).frames[0]), 13.5, 1);
  EXPECT_TRUE(find_damaged_frames(faded, scale(faded)).empty());

  const std::vector changed{planted_sweep(
      [&](const Prediction& p) {
        return std::lerp(true_intensity(p), unrelated_intensity(p), p.z > 210 ? 0.4 : 0) *
               fading(p);
      },
      wide)};
  const auto damaged = find_damaged_frames(changed, scale(changed));
  ASSERT_EQ(damaged.size(), 1);
  EXPECT_EQ(ranges_text({damaged[0].frames}), "211-300");
}

TEST(OutlierSweeps, OneOfAnotherStructureOrCellIsFoundAndAWeakOneIsNot) {
  const Geometry wedge{kPlantedGeometry.cell, "P422", 3, 1, 30, 1};
  std::vector sweeps{
      planted_sweep(true_intensity, wedge, 1),
      planted_sweep([](const Prediction& p) { return true_intensity(p) / 100; }, wedge, 2),
      planted_sweep(true_intensity, wedge, 3)};
  EXPECT_FALSE(find_outlier_sweep(scale(sweeps)));
  EXPECT_EQ(group_by_cell(sweeps).size(), 1);
  sweeps.insert(sweeps.begin() + 1, planted_sweep(
                                        [](const Prediction& p) {
                                          return (true_intensity(p) + unrelated_intensity(p)) / 2;
                                        },
                                        wedge, 4));
  const OutlierSweep outlier = find_outlier_sweep(scale(sweeps)).value_or(OutlierSweep());
  EXPECT_EQ(outlier.sweep, 1);
  EXPECT_NEAR(outlier.cc, 0.7, 0.1);
  sweeps[0] = planted_sweep(true_intensity, {.frames = 5});
  EXPECT_EQ(group_by_cell(sweeps).back().members, std::vector<size_t>{0});
}

TEST(Ice, AFewHugeIntensitiesDoNotFlatterCcHalf) {
  const auto weak = [](const Prediction& p) {
    return true_intensity(p) * std::exp(-60 / square(p.d));
  };
  const Geometry geometry{{80, 80, 90, 90, 90, 90}, "P422", 2.1, 1, 60, 1};
  ScaleResult clean = scale({planted_sweep(weak, geometry)});
  EXPECT_EQ(reject_ice(clean).reflections, 0);
  ScaleResult iced = scale({planted_sweep(
      [&](const Prediction& p) {
        return weak(p) + (ice_ring_at(1 / p.d) == 4 && unrelated_intensity(p) > 7000 ? 300 : 0);
      },
      geometry)});
  const auto cc_half_at_ring = [](const ScaleResult& scaled) {
    return merging_statistics(uniques_of(scaled), 2.2, false).shells.back().cc_half;
  };
  EXPECT_GT(cc_half_at_ring(iced), 0.9);
  EXPECT_NEAR(reject_ice(iced).spacings.at(0), 2.249, 0.001);
  EXPECT_LT(cc_half_at_ring(iced), 0.1);
}

TEST(Ice, StackingAloneIsNotIce) {
  const auto rings_found = [](std::vector<int> strong_rings) {
    ScaleResult scaled = scale({planted_sweep(
        [&](const Prediction& p) {
          const bool is_strong = std::ranges::count(strong_rings, ice_ring_at(1 / p.d)) > 0;
          return true_intensity(p) * (is_strong ? 4 : 1);
        },
        {{80, 80, 90, 90, 90, 90}, "P422", 2.1, 1, 60, 1})});
    return reject_ice(scaled).spacings.size();
  };
  EXPECT_EQ(rings_found({ice_ring_at(1 / 3.44)}), 0);
  EXPECT_EQ(rings_found({ice_ring_at(1 / 3.44), ice_ring_at(1 / 2.25)}), 2);
}

}  // namespace
}  // namespace harker::test
