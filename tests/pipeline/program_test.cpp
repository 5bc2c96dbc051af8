// The program as its users see it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "harker/core/statistics.h"
#include "harker/experiment/frame_band.h"
#include "harker/formats/dials/refl_table.h"
#include "harker/formats/import/images.h"
#include "support/models.h"
#include "support/program.h"

namespace harker::test {
namespace {

TEST_F(Program, TakesASweepToTheTruthWithTheSameBytesOnAnyThreads) {
  simulate("-o sim --frame-count 120 --width 1");
  const Outcome outcome = succeed("process sim/sweep_master.h5 -o one -j 1");
  succeed("process sim -o three -j 3 --quiet");
  EXPECT_GT(correlation("one/merged.mtz", "sim/truth.mtz"), 0.997);
  for (const char* name : {"merged.mtz", "unmerged.mtz"}) {
    EXPECT_EQ(contents(path("one") / name), contents(path("three") / name));
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(path("one")), {}), 10);
  EXPECT_LT(std::ranges::count(outcome.out, '\n'), 40);
  EXPECT_EQ(outcome.err, "");

  const Json json = report("one");
  EXPECT_EQ(json["format_version"], 1);
  EXPECT_EQ(json["status"], "ok");
  EXPECT_EQ(json["devices"]["spots"], "cpu");
  EXPECT_EQ(std::ranges::count(json["crystal"]["space_group_candidates"], "P 43 21 2"), 1);
  EXPECT_NEAR(json["crystal"]["cell"][0].get<double>(), 40, 0.1);
  EXPECT_EQ(json["merging"]["overall"]["unique"], mtz_rows(path("one/merged.mtz"), 16).size());
  EXPECT_GE(mtz_rows(path("one/unmerged.mtz"), 14).size(),
            json["merging"]["overall"]["observations"].get<size_t>());
}

TEST_F(Program, TheStepsOneByOneGiveWhatProcessGives) {
  simulate("-o sim --frame-count 60 --width 1 --format cbf");
  succeed("process 'sim/sweep_#####.cbf' -o whole");
  for (const char* step :
       {"import sim", "spots s/imported.expt", "index s/imported.expt s/strong.refl",
        "refine s/indexed.*", "integrate s/refined.*", "predict s/integrated.expt --max-partials 5",
        "symmetry s/integrated.*", "scale s/symmetrized.*"}) {
    succeed(std::string(step) + " -o s");
  }
  EXPECT_GT(correlation("s/merged.mtz", "whole/merged.mtz"), 0.99999);
  EXPECT_EQ(ReflReader(path("s/partials.refl")).rows(), 300);
  EXPECT_GT(ReflReader(path("s/predicted.refl")).rows(), 3000);
  EXPECT_NE(run("refine s/refined.* -o s").err.find("would be overwritten"), std::string::npos);
  EXPECT_NE(run("integrate s/imported.expt s/strong.refl -o t").err.find("index it first"),
            std::string::npos);
}

TEST_F(Program, MergesSweepsAndLeavesOutOneThatIsBlank) {
  simulate("-o a --frame-count 40 --width 1 --seed 2");
  simulate("-o b --frame-count 40 --width 1 --seed 3 --format cbf");
  succeed("simulate -o blank --pixels 200 --frame-count 5 --photons 0");
  succeed("process a blank b -o out --space-group 96");
  EXPECT_GT(correlation("out/merged.mtz", "a/truth.mtz"), 0.995);
  EXPECT_EQ(report("out")["warnings"][0]["code"], "sweep_left_out");
  EXPECT_EQ(report("out")["crystal"]["space_group"], "P 43 21 2");
  EXPECT_EQ(std::ranges::max(mtz_rows(path("out/unmerged.mtz"), 14), {},
                             [](const auto& row) { return row[4]; })[4],
            80);
}

TEST_F(Program, GoesOnPastMissingAndCutFrames) {
  simulate("-o sim --frame-count 60 --width 1 --format cbf");
  fs::remove(path("sim/sweep_00020.cbf"));
  fs::resize_file(path("sim/sweep_00031.cbf"), 30000);
  succeed("process sim -o out --exclude-frames 40-42 --frames 3-58 --d-min 2.6");
  const Json json = report("out");
  EXPECT_EQ(json["warnings"][0]["code"], "frames_missing");
  EXPECT_EQ(json["warnings"][1]["code"], "frames_unreadable");
  EXPECT_NEAR(json["merging"]["overall"]["d_min"].get<double>(), 2.6, 0.01);
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.99);
  for (const auto& row : mtz_rows(path("out/unmerged.mtz"), 14)) ASSERT_NE(row[4], 41 - 2);
}

TEST_F(Program, WarnsThatTwoFramesGiveRoughIntensities) {
  simulate("-o sim --frame-count 2 --width 2");
  succeed("process sim -o out --cell 40,40,30,90,90,90 --space-group P43212");
  EXPECT_EQ(report("out")["warnings"][0]["code"], "scan_too_short");
}

TEST_F(Program, ProcessesElectronData) {
  succeed(
      "simulate -o sim --cell 9,12,15,90,90,90 --space-group P212121 --wavelength 0.0251 --d-min "
      "0.9 --pixels 300 --divergence 0.003 "
      "--frame-count 120 --width 1 --mosaicity 0.2 --photons 1500");
  succeed("process sim -o out");
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.99);
  EXPECT_NEAR(report("out")["sweeps"][0]["gain"].get<double>(), 1, 0.1);
}

TEST_F(Program, OverridesReplaceTheHeaderAndAreAnnounced) {
  succeed("simulate -o sim --pixels 100 --frame-count 2");
  succeed(
      "import sim -o out --beam 40.5,61 --distance 123 --axis 0,-2,0 --wavelength 1.5 --gain 2");
  const Json sweep = report("out")["sweeps"][0];
  EXPECT_NEAR(sweep["beam_centre"][0].get<double>(), 40.5, 1e-9);
  EXPECT_NEAR(sweep["distance"].get<double>(), 123, 1e-9);
  EXPECT_EQ(sweep["axis"], Json({0, -1, 0}));
  EXPECT_EQ(sweep["gain"], 2);
  EXPECT_EQ(report("out")["notes"].size(), 4);
}

TEST_F(Program, DataWithoutALatticeGiveStatusOneAndAdvice) {
  succeed("simulate -o sim --pixels 200 --frame-count 10 --photons 0");
  const Outcome outcome = run("process sim -o out");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_NE(outcome.err.find("--beam"), std::string::npos);
  EXPECT_EQ(report("out")["status"], "failed");
  EXPECT_EQ(report("out")["warnings"][0]["code"], "no_lattice");
  EXPECT_FALSE(fs::exists(path("out/merged.mtz")));
}

TEST_F(Program, BadInputGivesStatusTwoWithTheFileAndTheCause) {
  succeed("simulate -o sim --pixels 100 --frame-count 2");
  write_whole(path("empty_master.h5"), "");
  write_whole(path("notes_0001.cbf"), "drop 3\n");
  write_whole(path("cut_master.h5"), contents(path("sim/sweep_master.h5")).substr(0, 3000));
  fs::copy(path("sim/sweep_master.h5"), path("alone_master.h5"));
  fs::create_directory(path("nothing"));
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"process empty_master.h5", "empty_master.h5: the file is empty"},
           {"process notes_0001.cbf", "notes_0001.cbf: it is in none of these formats"},
           {"process cut_master.h5", "cut_master.h5: it is a damaged"},
           {"process alone_master.h5", "sweep_data_000001.h5"},
           {"process absent.h5", "absent.h5: there is no such file"},
           {"process nothing", "nothing: this folder has no"},
           {"process sim --frames 7-9", "the sweep has 1-2"},
           {"process sim --cell 1,2,3", "--cell '1,2,3': needs 6 numbers"},
           {"process sim --space-group P5", "no space group"},
           {"process sim --axis 0,0,1", "along the beam"},
           {"process sim --device cuda:99", "cuda:99 cannot be had"},
           {"process sim --device opencl --no-gpu", "hides all devices"},
           {"process sim --device metal", "must be auto, cpu"},
           {"process sim -o notes_0001.cbf/out", "cannot be made a folder"},
           {"index sim/truth.expt", "needs an .expt and a .refl"},
           {"process", "IMAGES"},
           {"", "Usage"}}) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_NE(outcome.err.find(cause), std::string::npos) << outcome.err;
  }
}

TEST_F(Program, BandsOfRowsHoldWhatWholeFramesDo) {
  for (const std::string format : {"nxmx", "cbf"}) {
    simulate(fmt::format("--frame-count 2 --format {0} -o {0}", format));
    Experiment experiment = read_headers({path(format)}).at(0).experiment;
    const auto source = open_frames(experiment);
    const std::vector<uint32_t> whole = pixels_of(*source, 2);
    const int width = source->mask().width(), depth = 9;
    FrameBand band;
    band.open(*source, 2, depth);
    for (int end = depth; end <= source->mask().height(); end += 1 + end % 40) {
      band.reach(end);
      band.visit([&](const auto& rows) {
        EXPECT_GT(rows.wrap, 0);
        for (ptrdiff_t y = end - depth; y < end; ++y) {
          EXPECT_TRUE(std::equal(rows[static_cast<int>(y)], rows[static_cast<int>(y)] + width,
                                 whole.begin() + y * width))
              << format << y;
        }
      });
    }
  }
}

}  // namespace
}  // namespace harker::test
