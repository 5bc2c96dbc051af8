// The program on rough data and in rough conditions.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "harker/formats/images/cbf.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/writers.h"
#include "harker/simulate/simulated_sweep.h"
#include "support/program.h"
#include "support/samples.h"

namespace harker::test {
namespace {

class RoughProgram : public Program {
 protected:
  // The shell's other commands run while the program does, which is $!.
  int run_beside(const std::string& arguments, const std::string& others) const {
    return run_harker(path(""), fmt::format("{} -q & {}; wait $!", arguments, others), "true;")
        .status;
  }
};

TEST_F(RoughProgram, RepairsAHeaderAndSaysWhatItWas) {
  simulate("-o sim --frame-count 80 --width 1");
  succeed("process sim -o out --axis -1,0,0 --beam 180,235");
  const Json json = report("out");
  EXPECT_EQ(codes_of(json), (std::set<std::string>{"axis_changed", "beam_centre_moved"}));
  EXPECT_EQ(repair_of(json, "axis_changed")["old"], Json({-1, 0, 0}));
  EXPECT_NEAR(repair_of(json, "beam_centre_moved")["new"][0].get<double>(), 203.3, 0.2);
  EXPECT_NE(json["verdict"].get<std::string>().find("after 2 repairs"), std::string::npos);
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.995);
}

TEST_F(RoughProgram, ForwardAndBackwardScansMergeAndAnOverrideAppliesOnce) {
  const SimulatedSweep sweep({.cell = {40, 40, 30, 90, 90, 90},
                              .d_min = 2.4,
                              .pixels = 400,
                              .frames = 60,
                              .width = 1,
                              .photons = 400});
  // The second half is written from its end, and its header's distance is as wrong as the first's.
  Experiment forward = sweep.header();
  forward.detector.move(Mat3::identity(), {}, {0, 0, -30});
  Experiment backward = forward;
  backward.scan = {{1, 30}, radians(60), radians(-1)};
  Frame frame;
  for (int n = 1; n <= 60; ++n) {
    sweep.read(n, frame);
    const int number = n <= 30 ? n : 61 - n;
    write_minicbf(path(fmt::format("{}_{:03}.cbf", n <= 30 ? "a" : "b", number)),
                  n <= 30 ? forward : backward, number, frame);
  }
  const double distance = sweep.experiment().detector.panels[0].distance();
  succeed(fmt::format("process . -o out --axis 1,0,0 --distance {}", distance));
  const Json json = report("out");
  EXPECT_TRUE(codes_of(json).empty());
  for (const Json& one : {json["sweeps"][0], json["sweeps"][1]}) {
    EXPECT_NEAR(one["distance"].get<double>(), distance, 0.3);
  }
  Correlation cc;
  for (const auto& [hkl, value] : merged_intensities(path("out/merged.mtz"))) {
    cc.add(value, sweep.true_intensity(hkl));
  }
  EXPECT_GT(cc.value(), 0.995);
}

TEST_F(RoughProgram, LeavesOutASweepOfAnotherStructureAndFollowsAReference) {
  for (const int n : {1, 2, 3}) {
    simulate(fmt::format(
        "-o {0} --frame-count 40 --width 1 --space-group P41 --seed {0} --structure-seed {1}", n,
        n == 2 ? 7 : 1));
  }
  MergedData reference = read_merged(path("1/truth.mtz")).data;
  for (MergedReflection& r : reference.reflections) r.free_flag = (r.hkl.h + r.hkl.l) % 10;
  write_merged_mtz(path("1/truth.mtz"), reference.group, reference.cell, 1, reference.reflections);
  succeed("process 1 2 3 -o out --reference 1/truth.mtz");
  EXPECT_EQ(repair_of(report("out"), "sweep_left_out")["sweep"], 1);
  EXPECT_GT(correlation("out/merged.mtz", "1/truth.mtz"), 0.99);
  for (const auto& row : mtz_rows(path("out/merged.mtz"), 16)) {
    ASSERT_EQ(row.back(), static_cast<int>(row[0] + row[2]) % 10);
  }

  // Its own files come back, beside which nothing is overwritten.
  const std::string before = contents(path("out/unmerged.mtz"));
  write_whole(path("out/XDS_ASCII.HKL"), "XDS's own");
  succeed("scale out/unmerged.mtz -o out --reference 1/truth.mtz");
  succeed("scale out/harker_XDS_ASCII.HKL -o again --reference 1/truth.mtz");
  EXPECT_GT(correlation("again/merged.mtz", "1/truth.mtz"), 0.99);
  EXPECT_EQ(contents(path("out/unmerged.mtz")), before);
  EXPECT_EQ(contents(path("out/XDS_ASCII.HKL")), "XDS's own");
}

TEST_F(RoughProgram, TakesAnMrcStackWithNoiseBelowZeroAndNoAxis) {
  const SimulatedSweep sweep({.cell = {9, 12, 15, 90, 90, 90},
                              .group = SpaceGroup::named("P212121").value_or(SpaceGroup()),
                              .d_min = 0.9,
                              .wavelength = 0.025079,
                              .pixels = 300,
                              .frames = 100,
                              .width = 1,
                              .mosaicity = 0.2,
                              .divergence = 0.003,
                              .photons = 1500,
                              .background = 3,
                              .gain = 3});
  std::vector<double> pixels;
  Frame frame;
  Random random(1);
  for (int n = 1; n <= 100; ++n) {
    sweep.read(n, frame);
    for (size_t at = 0; at < frame.size(); ++at) {
      pixels.push_back(frame[at] == 0xffff ? -1e9 : frame[at] + 2 * random.normal());
    }
  }
  const double per_metre =
      1e10 * 0.15 / sweep.experiment().detector.panels[0].distance() / 0.025079;
  write_whole(path("crystal.mrc"),
              sample::mrc({300, 300, 100, 2, false, 200e3, per_metre, 0, 1}, pixels));
  SCOPED_TRACE(succeed("process crystal.mrc -o out").out);
  EXPECT_TRUE(codes_of(report("out")).contains("axis_changed"));
  Correlation cc;
  for (const auto& [hkl, value] : merged_intensities(path("out/merged.mtz"))) {
    cc.add(value, sweep.true_intensity(hkl));
  }
  EXPECT_GT(cc.value(), 0.99);
}

TEST_F(RoughProgram, WarnsOfOverloadsAndOverlaps) {
  succeed(
      "simulate -o sim --cell 210,210,30,90,90,90 --pixels 300 --d-min 3.2 --frame-count 12 "
      "--width 1 --photons 300 --divergence 0.06");
  write_whole(path("XDS.INP"),
              "NAME_TEMPLATE_OF_DATA_FRAMES= sim/sweep_??????.h5\nDATA_RANGE= 1 12 "
              "OSCILLATION_RANGE= 1 ROTATION_AXIS= 1 0 0 X-RAY_WAVELENGTH= 1 OVERLOAD= 150\n"
              "NX= 300 NY= 300 QX= 0.15 QY= 0.15 ORGX= 153.8 ORGY= 168.1 DETECTOR_DISTANCE= 69.3 "
              "DETECTOR= EIGER SENSOR_THICKNESS= 0.45\n");
  succeed("process XDS.INP -o out");
  EXPECT_TRUE(codes_of(report("out")).contains("overloads"));
  EXPECT_TRUE(codes_of(report("out")).contains("overlaps"));
}

TEST_F(RoughProgram, AFullDiskOrASignalLeavesEarlierResultsWholeAndNoPart) {
  simulate("-o sim --frame-count 30 --width 1");
  succeed("process sim -o out");
  const std::string merged = contents(path("out/merged.mtz")),
                    master = contents(path("sim/sweep_master.h5"));
  const auto files = [&] { return std::distance(fs::directory_iterator(path("out")), {}); };
  const auto count = files();
  const Outcome full = run_harker(path(""), "process sim -o out --d-min 3", "ulimit -f 8 &&");
  EXPECT_EQ(full.status, 2);
  EXPECT_NE(full.err.find("merged.mtz: cannot be written"), std::string::npos) << full.err;
  EXPECT_NE(full.err.find("File too large"), std::string::npos) << full.err;
  EXPECT_EQ(contents(path("out/merged.mtz")), merged);
  EXPECT_EQ(files(), count);

  // The frames go into one file, which takes long enough to be caught half written.
  const auto interrupt = [&](const std::string& signal) {
    run_beside("simulate -o cut --frame-count 1000 --photons 0",
               "for i in $(seq 3000); do ls -a cut 2>/dev/null | grep -q 'data.*part' && break; "
               "sleep 0.01; done; kill -" +
                   signal + " $!");
  };
  interrupt("TERM");
  EXPECT_TRUE(fs::is_empty(path("cut")));
  interrupt("KILL");
  EXPECT_FALSE(fs::is_empty(path("cut")) || fs::exists(path("cut/sweep_data_000001.h5")));
  prepare_folder(path("cut"));
  EXPECT_TRUE(fs::is_empty(path("cut")));
  EXPECT_EQ(contents(path("sim/sweep_master.h5")), master);
}

TEST_F(RoughProgram, AMemoryCeilingHoldsAtAWideMosaicSpreadAndChangesNothing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own memory is beyond any ceiling";
#endif
  simulate("-o sim --frame-count 200 --width 0.1 --mosaicity 1.5 --background 0.05");
  succeed("process sim -o free --no-gpu");
  succeed("process sim -o held --no-gpu -j 2 --memory 0.2");
  EXPECT_EQ(contents(path("held/merged.mtz")), contents(path("free/merged.mtz")));
  EXPECT_NE(run("process sim -o none --memory 0.01").err.find("needs to start"), std::string::npos);
}

TEST_F(RoughProgram, FollowsFramesAsTheyComeAndStopsWhenTheyDoNot) {
  simulate("-o sim --frame-count 40 --width 1 --format cbf");
  EXPECT_EQ(run_beside("process live --follow --frames 1-40 -o out",
                       "mkdir live; for f in sim/sweep_*.cbf; do cp $f live; sleep 0.02; done"),
            0);
  EXPECT_EQ(report("out")["sweeps"][0]["frames"], Json({1, 40}));
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.99);
  succeed("process live --wait 0.3 --frames 1-90 -o short");
  EXPECT_EQ(report("short")["sweeps"][0]["frames"], Json({1, 40}));
  EXPECT_TRUE(codes_of(report("short")).contains("frames_missing"));
  EXPECT_NE(run("process never --wait 0.2").err.find("after waiting"), std::string::npos);

  simulate("-o h5 --frame-count 40 --width 1");
  EXPECT_EQ(run_beside("process late/sweep_master.h5 --follow -o h5out",
                       "mkdir late; cp h5/*master.h5 late; sleep 0.3; cp h5/*000001.h5 late"),
            0);
  EXPECT_GT(correlation("h5out/merged.mtz", "sim/truth.mtz"), 0.99);
}

TEST_F(RoughProgram, HelpsWithWhatIsMistypedAndLogsTheExactCommand) {
  for (const auto& [arguments, advice] : std::vector<std::pair<std::string, std::string>>{
           {"proces x", "`harker process`?"},
           {"process x --spacegroup 19", "--space-group?"},
           {"process x --dmin=2", "--d-min?"},
           {"process x space_group=P1", "--space-group?"},
           {"scale x --beam 1,2", "`harker process` has"},
           {"process x --zzz", "process --help"}}) {
    EXPECT_NE(run(arguments).err.find(advice), std::string::npos) << arguments;
  }
  EXPECT_NE(succeed("--version").out.find("opencl"), std::string::npos);
  EXPECT_NE(succeed("mr --help").out.find("harker mr data.mtz"), std::string::npos);
  write_whole(path("ask"),
              succeed("completion bash").out +
                  "COMP_WORDS=(harker process --spa); COMP_CWORD=2; _harker; echo ${COMPREPLY[@]}");
  EXPECT_EQ(run_harker(path(""), "--version >/dev/null; bash ask").out, "--space-group\n");

  succeed("simulate -o \"it's here\" --pixels 100 --frame-count 2");
  EXPECT_EQ(succeed("import \"it's here\" -o out").out.find('\033'), std::string::npos);
  EXPECT_NE(contents(path("out/harker.log")).find(R"(import 'it'\''s here' -o out)"),
            std::string::npos);
}

}  // namespace
}  // namespace harker::test
