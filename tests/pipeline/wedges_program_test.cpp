// Long sweeps, whose spots are first looked for in wedges.
#include <fmt/core.h>

#include "harker/formats/images/cbf.h"
#include "harker/simulate/simulated_sweep.h"
#include "support/program.h"

namespace harker::test {
namespace {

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
