#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/spots/spot_joiner.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(StepFiles, AnExperimentComesBackWhole) {
  const TempFolder folder;
  Experiment written = make_experiment({cell_for(group("R32"), 1e5), "R32", 2, 1, 10});
  written.images.path = folder / "x_###.cbf";
  written.goniometer = {Vec3{1, 1, 0}.unit(), Random(1).orientation()};
  written.beam.bandwidth = 0.01;
  written.beam.medium = Medium::helium;
  written.scan.excluded = {{1, 2}, {6, 6}};
  written.widths = {0.001, 0.002};
  written.detector.panels[0].gain_is_known = false;
  Crystal& crystal = written.indexed_crystal();
  for (int i = 0; i <= 10; ++i) crystal.scan_points.push_back(crystal.basis * (1 + 1e-3 * i));
  crystal.domains = {{{}, 0.7}, {{0.01, 0, 0}, 0.3}};
  written.detector.panels[0].modules = {{{0, 0, 1000, 1000}, {0.3, -0.2}}};
  written.crystal_positions.assign(11, {0.1, 0.2, 0.3});
  written.slips = {{4, {0, 0.01, 0}}};
  written.flux.assign(10, 0.9);
  write_expt(folder / "a.expt", {&written});

  const Experiment read = read_expt(folder / "a.expt").at(0);
  EXPECT_EQ(read.indexed_crystal().domains.at(1).fraction, 0.3);
  EXPECT_EQ(read.slips.at(0).frame, 4);
  EXPECT_EQ(read.flux, written.flux);
  EXPECT_EQ(read.images.path, written.images.path);
  EXPECT_EQ(read.indexed_crystal().group, group("R32"));
  EXPECT_EQ(read.beam.medium, Medium::helium);
  EXPECT_EQ(read.beam.bandwidth, 0.01);
  EXPECT_FALSE(read.detector.panels[0].gain_is_known);
  EXPECT_NEAR(read.widths.value_or(SpotWidths()).mosaicity, 0.002, 1e-15);
  for (int n = 1; n <= 10; ++n) EXPECT_EQ(read.scan.is_excluded(n), written.scan.is_excluded(n));
  const auto before = predict_reflections(written, {}), after = predict_reflections(read, {});
  ASSERT_EQ(after.size(), before.size());
  EXPECT_NEAR(after.back().z, before.back().z, 1e-9);
  EXPECT_NEAR(after.back().impact.pixels.x, before.back().impact.pixels.x, 1e-9);
}

TEST(StepFiles, AnExperimentOfVersionOneStillOpens) {
  const Experiment read = read_expt(source_file("tests/old-formats/version-1.expt")).at(0);
  EXPECT_EQ(read.scan.frames.count(), 2);
  EXPECT_NEAR(read.indexed_crystal().cell().a, 58, 1e-6);
  EXPECT_EQ(read.indexed_crystal().scan_points.size(), 3);
  EXPECT_EQ(read.beam.medium, Medium::air);
  EXPECT_FALSE(read.displaces_spots());
}

TEST(StepFiles, SpotsComeBackWithTheirPixelsAndSweeps) {
  const TempFolder folder;
  std::vector<Sweep> written(2, {make_experiment()});
  written[1].experiment.identifier = "second";
  written[0].spots = {spot_from_pixels(0, {{4, 5, 1, 30}, {5, 5, 1, 10}, {5, 6, 2, 20}})};
  written[1].spots = {written[0].spots[0], written[0].spots[0]};
  written[1].spots[1].hkl = {1, -2, 3};
  write_spots(folder / "a.refl", written);

  std::vector<Sweep> read{{written[0].experiment}, {written[1].experiment}};
  read_spots(folder / "a.refl", read);
  ASSERT_EQ(read[1].spots.size(), 2);
  EXPECT_EQ(read[1].spots[1].hkl, (Miller{1, -2, 3}));
  EXPECT_EQ(spot_from_pixels(0, read[0].spots.at(0).pixels).centroid.y,
            written[0].spots[0].centroid.y);
  EXPECT_FAULT(read_integrated(folder / "a.refl", read), InputError, "no column 'partiality'");
  EXPECT_FAULT(read_spots(folder / "a.refl", std::span(read).first(1)), InputError,
               "does not have");
}

TEST(StepFiles, CutOrCorruptFilesGiveErrorsAndNoCrash) {
  const TempFolder folder;
  std::vector<Sweep> sweeps{{make_experiment({.frames = 2})}};
  sweeps[0].spots = {spot_from_pixels(0, {{4, 5, 1, 30}, {5, 5, 1, 10}})};
  write_spots(folder / "a.refl", sweeps);
  write_expt(folder / "a.expt", {&sweeps[0].experiment});
  for (const std::string name : {"a.refl", "a.expt"}) {
    const std::string whole = contents(folder / name);
    const auto read = [&](const std::string& bytes) {
      write_whole(folder / name, bytes);
      name == "a.refl" ? read_spots(folder / name, sweeps) : void(read_expt(folder / name));
    };
    int refused = 0;
    Random random(1);
    for (int trial = 0; trial < 300; ++trial) {
      EXPECT_FAULT(read(whole.substr(0, random.bits() % (whole.size() - 2))), InputError, name);
      std::string changed = whole;
      changed[random.bits() % whole.size()] = static_cast<char>(random.bits());
      try {
        read(changed);
      } catch (const InputError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 30);
  }
}

// DIALS's own predictions and corrections are in the file, beside the model that they came from.
TEST(StepFiles, PredictionsAgreeWithThoseInADialsFile) {
  const fs::path refl = reference_data("unmerged/cysteine/25.refl");
  SKIP_WITHOUT(refl);
  std::vector<Sweep> sweeps{{read_expt(reference_data("unmerged/cysteine/25.expt")).at(0)}};
  read_integrated(refl, sweeps);
  const auto ours = predict_reflections(sweeps[0].experiment, {RockingCurve(radians(0.2))});
  size_t agreeing = 0;
  for (const Reflection& r : sweeps[0].reflections) {
    const Prediction& theirs = r.predicted;
    agreeing += std::ranges::count_if(
        std::ranges::equal_range(ours, theirs.hkl, {}, &Prediction::hkl), [&](const Prediction& p) {
          return std::hypot(p.impact.pixels.x - theirs.impact.pixels.x,
                            p.impact.pixels.y - theirs.impact.pixels.y, p.z - theirs.z) < 0.1 &&
                 std::abs(p.lp / theirs.lp - 1) < 3e-3 &&
                 std::abs(p.efficiency / theirs.efficiency - 1) < 1e-3;
        });
  }
  EXPECT_GT(agreeing, 2500);
  EXPECT_GT(agreeing, sweeps[0].reflections.size() * 98 / 100);
}

TEST(StepFiles, APrimitiveSettingIsReadAndWhatIsNotAppliedIsNamed) {
  const TempFolder folder;
  const Experiment written =
      make_experiment({{60, 60, 60, 109.4712206, 109.4712206, 109.4712206}, "P1", 4, 1, 2});
  write_expt(folder / "a.expt", {&written});
  auto json = nlohmann::json::parse(contents(folder / "a.expt"));
  json["crystal"][0]["space_group_hall_symbol"] = " I 2 2 3 (y+z,x+z,x+y)";
  json["beam"][0]["s0_at_scan_points"] = {{0, 0, -1}, {0, 0.01, -1}, {0, 0.02, -1}};
  write_whole(folder / "a.expt", json.dump());
  std::vector<std::string> notes;
  const Crystal crystal = read_expt(folder / "a.expt", &notes).at(0).indexed_crystal();
  EXPECT_EQ(crystal.group, group("I23"));
  EXPECT_LT(crystal.cell().distance_to({69.282, 69.282, 69.282}), 1e-4);
  EXPECT_NE(notes.at(0).find("scan-varying beam"), std::string::npos);
}

}  // namespace
}  // namespace harker::test
