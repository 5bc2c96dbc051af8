// Long sweeps, whose spots are first looked for in wedges.
#include "harker/spots/wedges.h"

#include <fmt/core.h>

#include "harker/formats/images/cbf.h"
#include "harker/simulate/simulated_sweep.h"
#include "support/program.h"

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

TEST_F(Program, WedgesServeASoundSweepAndGiveWayToBlankFramesBetweenThem) {
  SimulationOptions options{.cell = {80, 80, 60, 90, 90, 90},
                            .d_min = 2.4,
                            .pixels = 512,
                            .frames = 300,
                            .width = 0.4,
                            .photons = 400};
  const auto write = [&](int first, int last) {
    const SimulatedSweep sweep(options);
    Frame frame;
    for (int n = first; n <= last; ++n) {
      sweep.read(n, frame);
      write_minicbf(path(fmt::format("a_{:03}.cbf", n)), sweep.header(), n, frame);
    }
  };
  write(1, 300);
  succeed("process . -o wedges");
  succeed("process . -o all --all-frames");
  EXPECT_EQ(report("wedges")["sweeps"][0]["wedges"].size(), 9);
  EXPECT_FALSE(report("all")["sweeps"][0].contains("wedges"));
  EXPECT_GT(correlation("wedges/merged.mtz", "all/merged.mtz"), 0.9999);

  options.photons = 1e-3;
  write(20, 22);
  succeed("process . -o blank");
  const Json json = report("blank");
  EXPECT_FALSE(json["sweeps"][0].contains("wedges"));
  ASSERT_EQ(json["warnings"].size(), 1);
  EXPECT_EQ(json["warnings"][0]["code"], "blank_frames");
}

}  // namespace
}  // namespace harker::test
