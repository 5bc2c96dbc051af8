#include "harker/spots/wedges.h"

#include <gtest/gtest.h>

namespace harker::test {
namespace {

TEST(Wedges, ReachBothEndsAndAreNotPlannedWhereTheySaveLittle) {
  const std::vector<FrameRange> wedges = plan_wedges({{11, 3610}, 0, radians(0.1)});
  ASSERT_EQ(wedges.size(), 25);
  EXPECT_EQ(wedges.front().first, 11);
  EXPECT_EQ(wedges.back().last, 3610);
  for (const FrameRange& wedge : wedges) EXPECT_EQ(wedge.count(), 20);
  EXPECT_TRUE(plan_wedges({{1, 180}, 0, radians(1)}).empty());
  EXPECT_TRUE(plan_wedges({{1, 200}, 0, radians(0.1)}).empty());
  EXPECT_TRUE(plan_wedges({{1, 5000}, 0, 0}).empty());
}

TEST(Wedges, AModelThatSlipsBetweenThemDoesNotHold) {
  Sweep sweep{{.scan = {{1, 600}, 0, radians(0.2)}}};
  sweep.wedges = plan_wedges(sweep.experiment.scan);
  for (int n = 0; n < 6000; ++n) {
    sweep.reflections.push_back({.predicted = {.z = n / 10.0, .zeta = 1},
                                 .summed = {400, 400},
                                 .partiality = 1,
                                 .offset = {0.1F, 0.1F, 0.1F}});
  }
  EXPECT_TRUE(model_holds_between_wedges(sweep));
  for (const int axis : {0, 2}) {
    Sweep slipped = sweep;
    for (int n = 300; n < 500; ++n) slipped.reflections[n].offset[axis] = -0.7F;
    EXPECT_FALSE(model_holds_between_wedges(slipped));
  }
}

}  // namespace
}  // namespace harker::test
