#include <gtest/gtest.h>

#include "harker/core/statistics.h"
#include "harker/scale/scale.h"
#include "support/planted.h"

namespace harker::test {
namespace {

Sweep with_modules(Sweep sweep) {
  sweep.experiment.detector.panels[0].modules = {
      {{0, 0, 1000, 300}}, {{0, 300, 1000, 380}}, {{0, 380, 1000, 1000}}};
  return sweep;
}

TEST(ResidualScales, NoneIsMadeForSoundData) {
  const ScaleResult scaled = scale({with_modules(planted_sweep(true_intensity))});
  EXPECT_TRUE(scaled.module_scales.empty());
  EXPECT_TRUE(scaled.detector_surface.empty());
  EXPECT_EQ(std::ranges::max(scaled.frames[0].fluctuation), 1);
}

TEST(ResidualScales, FindsEachFramesScaleAndAWeakModule) {
  const auto jitter = [](int frame) { return 1 + 0.06 * Random(9, frame).normal(); };
  const ScaleResult scaled = scale({with_modules(planted_sweep([&](const Prediction& p) {
    return true_intensity(p) * jitter(static_cast<int>(p.z)) *
           (std::abs(p.impact.pixels.y - 340) < 40 ? 0.9 : 1);
  }))});
  Correlation cc;
  for (int i = 0; i < 120; ++i) cc.add(scaled.frames[0].fluctuation[i], jitter(i));
  EXPECT_GT(cc.value(), 0.9);
  ASSERT_EQ(scaled.module_scales.size(), 3);
  EXPECT_NEAR(scaled.module_scales[1] - scaled.module_scales[2], std::log(0.9), 0.04);
  EXPECT_GT(scaled.errors.isa(), 35);
}

TEST(ResidualScales, ABackgroundThatTheReflectionsDoNotFollowIsNotTakenForFlux) {
  Sweep sweep = planted_sweep(true_intensity);
  for (int i = 0; i < 120; ++i) sweep.experiment.flux.push_back(i % 7 == 0 ? 0.5 : 1);
  for (Reflection& r : sweep.reflections) r.flux = (r.frame() - 1) % 7 == 0 ? 0.5 : 1;
  EXPECT_NEAR(scale({sweep}).frames[0].fluctuation[7], 1, 0.01);
}

}  // namespace
}  // namespace harker::test
