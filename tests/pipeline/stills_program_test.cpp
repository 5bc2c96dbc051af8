// Stills, as the program's users see them.
#include <gtest/gtest.h>

#include <sstream>

#include "harker/core/statistics.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/crystfel/geom.h"
#include "harker/formats/dials/expt.h"
#include "support/program.h"

namespace harker::test {
namespace {

constexpr const char* kKnown = " --cell 58,58,38,90,90,90 --space-group P43212";

class StillsProgram : public testing::Test {
 protected:
  Outcome run(const std::string& arguments, const std::string& launcher = "") const {
    return run_harker(folder.path(), arguments + " --no-gpu", launcher);
  }
  void succeed(const std::string& arguments, const std::string& launcher = "") const {
    const Outcome outcome = run(arguments, launcher);
    EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
  }
  void simulate(const std::string& options) const {
    succeed("simulate -o sim --width 0 --pixels 300 --d-min 3 --photons 600 --mosaicity 0.15 " +
            options);
  }
  Json report(const std::string& name) const {
    return Json::parse(contents(folder / name / "report.json"));
  }
  std::string merged(const std::string& name) const {
    return contents(folder / name / "merged.mtz");
  }

  TempFolder folder;
};

TEST_F(StillsProgram, GivesTheSameBytesOnAnyThreadsAndAfterResuming) {
  simulate("--frame-count 450 --hit-rate 0.3");
  succeed("process sim -o one -j 1");
  succeed("process sim -o three -j 3");
  EXPECT_EQ(merged("one"), merged("three"));
  const Json json = report("one");
  EXPECT_EQ(json["status"], "ok");
  EXPECT_EQ(json["stills"]["frames"], 450);
  EXPECT_NEAR(json["stills"]["indexed"].get<double>(), 135, 25);
  EXPECT_EQ(std::ranges::count(json["crystal"]["space_group_candidates"], "P 43 21 2"), 1);
  const Json& overall = json["merging"]["overall"];
  EXPECT_GT(overall["cc_half"], 0.97);
  EXPECT_GT(overall["cc_star"], overall["cc_half"]);
  EXPECT_LT(overall["r_split"], 0.15);
  EXPECT_GE(mtz_rows(folder / "one/unmerged.mtz", 11).size(),
            overall["observations"].get<size_t>());

  // As a kill, and then a bad disk, would leave it.
  for (const char* name : {"merged.mtz", "batches/000003.batch"}) {
    fs::remove(folder / "three" / name);
  }
  fs::resize_file(folder / "three/batches/000001.batch", 1000);
  succeed("process sim -o three --resume");
  EXPECT_EQ(report("three")["stills"]["resumed"], 200);
  EXPECT_EQ(merged("one"), merged("three"));
  const Outcome other = run("process sim -o three --resume --frames 1-300");
  EXPECT_EQ(other.status, 2);
  EXPECT_NE(other.err.find("other frames"), std::string::npos);
  EXPECT_TRUE(fs::exists(folder / "three/batches/000003.batch"));
}

TEST_F(StillsProgram, TwoRanksGiveTheBytesOfOne) {
#ifndef HARKER_MPIRUN
  GTEST_SKIP() << "needs MPI";
#else
  const std::string launcher =
      "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "OMPI_MCA_rmaps_base_oversubscribe=1 ASAN_OPTIONS=detect_leaks=0 timeout 300 " HARKER_MPIRUN
      " -n 2";
  simulate("--frame-count 450 --hit-rate 0.2");
  succeed(std::string("process sim -o one") + kKnown);
  succeed(std::string("process sim -o two") + kKnown, launcher);
  EXPECT_EQ(report("two")["stills"]["ranks"], 2);
  EXPECT_EQ(report("two")["stills"]["frames"], 450);
  EXPECT_EQ(merged("one"), merged("two"));
  EXPECT_EQ(run("process sim -o two --cell 47,67,83,90,90,90", launcher).status, 1);
  EXPECT_EQ(run("process sim -o one --resume --min-spots 20", launcher).status, 2);
#endif
}

TEST_F(StillsProgram, NamesAnUnreadableFrameAndSaysWhyNothingCameOut) {
  simulate("--frame-count 20 --format cbf");
  fs::resize_file(folder / "sim/sweep_00007.cbf", 3000);
  succeed(std::string("process sim -o out") + kKnown);
  const Json json = report("out");
  EXPECT_EQ(json["stills"]["unreadable"], 1);
  EXPECT_EQ(json["warnings"][0]["code"], "frames_unreadable");
  EXPECT_NE(json["stills"]["faults"][0].get<std::string>().find("sweep_00007.cbf"),
            std::string::npos);

  EXPECT_EQ(run("process sim -o out --min-spots 2000").status, 1);
  EXPECT_EQ(report("out")["warnings"][0]["code"], "no_hits");
  EXPECT_EQ(run("process sim -o out --cell 11,13,17,90,90,90 --max-cell 20").status, 1);
  EXPECT_EQ(report("out")["warnings"][0]["code"], "none_indexed");
}

TEST_F(StillsProgram, IndexesASpotListIntoAnExperimentForEachCrystal) {
  simulate("--frame-count 10 --hit-rate 1");
  succeed("spots sim -o out");
  succeed(std::string("index out/imported.expt out/strong.refl -o out") + kKnown);
  EXPECT_EQ(report("out")["stills"]["indexed"], 10);
  const auto experiments = read_expt(folder / "out/indexed.expt");
  ASSERT_EQ(experiments.size(), 10);
  EXPECT_EQ(experiments[3].scan.frames.first, 4);
  EXPECT_LT(experiments[3].indexed_crystal().cell().distance_to({58, 58, 38}), 0.01);
}

TEST_F(StillsProgram, AStreamsReflectionsLieWhereItsGeometryAndAxesPutThem) {
  simulate("--frame-count 60");
  succeed(std::string("process sim -o out --stream") + kKnown);
  const std::string stream = contents(folder / "out/indexed.stream");
  const size_t begin = stream.find('\n', stream.find("Begin geometry"));
  write_whole(folder / "x.geom", stream.substr(begin, stream.find("----- End geometry") - begin));
  const GeomPanel panel = CrystfelGeom(folder / "x.geom").panels.at(0);

  std::istringstream lines(stream.substr(stream.find("astar")));
  std::array<Vec3, 3> axes;
  std::string word;
  for (Vec3& axis : axes) lines >> word >> word >> axis.x >> axis.y >> axis.z >> word;
  while (word != "panel") lines >> word;
  int count = 0;
  for (std::array<double, 9> v{}; lines >> v[0]; ++count) {
    for (double& value : std::span(v).subspan(1)) lines >> value;
    lines >> word;
    const Vec3 corner{panel.corner_x.value_or(0), panel.corner_y.value_or(0),
                      (1000 * panel.clen.number.value_or(0) + panel.coffset) / panel.pixel};
    const Vec3 place =
        corner + panel.fast.value_or(Vec3()) * v[7] + panel.slow.value_or(Vec3()) * v[8];
    const Vec3 ray = axes[0] * v[0] + axes[1] * v[1] + axes[2] * v[2] + Vec3{0, 0, 10};
    EXPECT_LT(ray.angle_to(place) * corner.z, 1);
  }
  EXPECT_GT(count, 50);

  // The stream's geometry, and the refined one, serve as input.
  const auto first = merged_intensities(folder / "out/merged.mtz");
  for (const char* geometry : {"x.geom", "out/geometry.expt"}) {
    succeed(std::string("process sim -o again --geometry ") + geometry + kKnown);
    Correlation cc;
    for (const auto& [hkl, value] : merged_intensities(folder / "again/merged.mtz")) {
      if (first.contains(hkl)) cc.add(value, first.at(hkl));
    }
    EXPECT_GT(cc.value(), 0.99);
  }
}

TEST_F(StillsProgram, BatchesKnowTheirFramesByContent) {
  simulate("--frame-count 30 --format cbf");
  succeed(std::string("process sim -o out") + kKnown);
  const std::string first = merged("out");
  fs::rename(folder / "sim", folder / "first");
  simulate("--frame-count 30 --format cbf --seed 2");
  EXPECT_EQ(run(std::string("process sim -o out --resume") + kKnown).status, 2);
  // Only one frame differs, and not one of those that are always read.
  fs::copy(folder / "first", folder / "mixed");
  fs::copy(folder / "sim/sweep_00007.cbf", folder / "mixed", fs::copy_options::overwrite_existing);
  EXPECT_EQ(run(std::string("process mixed -o out --resume") + kKnown).status, 2);
  fs::copy(folder / "first", folder / "moved");
  succeed(std::string("process moved -o out --resume") + kKnown);
  EXPECT_EQ(report("out")["stills"]["resumed"], 30);
  EXPECT_TRUE(merged("out") == first);
}

// The frames and the batches are as the program wrote them at commit cd75901.
TEST_F(StillsProgram, BatchesOfVersion1ResumeOnTheirOwnFramesOnly) {
  fs::copy(source_file("tests/old-formats/stills-version-1"), folder / "old",
           fs::copy_options::recursive);
  const std::string crystal = " --cell 40,40,30,90,90,90 --space-group P43212";
  succeed(
      "simulate -o other --width 0 --pixels 160 --d-min 3.5 --photons 1500 --frame-count 6 "
      "--hit-rate 1 --seed 2" +
      crystal);
  EXPECT_EQ(run("process other -o old --resume" + crystal).status, 2);
  succeed("process old/images -o old --resume" + crystal);
  EXPECT_EQ(report("old")["stills"]["resumed"], 6);
  EXPECT_EQ(report("old")["stills"]["observations"], 511);
  succeed("process old/images -o old --resume --polarization 0.5" + crystal);
  EXPECT_NE(report("old")["notes"].dump().find("0.999, which is kept"), std::string::npos);
}

TEST_F(StillsProgram, AMultipleOfTheTrueCellIsNotAccepted) {
  simulate("--frame-count 40 --hit-rate 1");
  EXPECT_EQ(run("process sim -o out --cell 116,116,76,90,90,90").status, 1);
  EXPECT_EQ(report("out")["warnings"][0]["code"], "cell_mismatch");
}

}  // namespace
}  // namespace harker::test
