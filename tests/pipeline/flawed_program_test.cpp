// The program on crystals and beams with one flaw each.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <sstream>

#include "harker/core/random.h"
#include "support/program.h"

namespace harker::test {
namespace {

using Codes = std::set<std::string>;

class FlawedProgram : public Program {
 protected:
  // Returns the report, once the result has proved as good as a sound crystal's.
  Json processed(const std::string& flaw, const Codes& warnings) const {
    simulate("-o sim --frame-count 100 --width 0.8 --background 1 " + flaw);
    succeed("process sim -o out");
    Json json = report("out");
    EXPECT_EQ(codes_of(json), warnings);
    EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.997);
    EXPECT_GT(json["merging"]["isa"].get<double>(), 30);
    return json;
  }
};

TEST_F(FlawedProgram, ASoundCrystalIsToldOfNoFlaw) {
  const Json sweep = processed("", {})["sweeps"][0];
  EXPECT_FALSE(sweep["integration"]["joint"].get<bool>());
  EXPECT_LT(sweep["refinement"]["weighted_rmsd"]["x_pixels"],
            sweep["refinement"]["rmsd"]["x_pixels"]);
}

TEST_F(FlawedProgram, ScalesEachFrameOfABeamThatDips) {
  const Json scales =
      processed("--beam-dips 20", {"beam_fluctuations"})["sweeps"][0]["scaling"]["fluctuation"];
  for (int number = 1; number <= 100; ++number) {
    EXPECT_NEAR(scales[number - 1].get<double>(), (number + 10) % 20 < 2 ? 0.4 : 1, 0.04) << number;
  }
}

TEST_F(FlawedProgram, MapsAMovingShadow) {
  const Json covered = processed("--moving-shadow 0.3",
                                 {"moving_shadow"})["sweeps"][0]["integration"]["shadow_by_frame"];
  EXPECT_EQ(covered[30], 0);
  EXPECT_NEAR(covered[74].get<double>(), 0.31, 0.03);
}

TEST_F(FlawedProgram, DropsTrackingImages) {
  const Json excluded = processed(
      "--tracking 10", {"blank_frames", "outlier_frames"})["sweeps"][0]["excluded_frames"];
  ASSERT_EQ(excluded.size(), 10);
  for (const Json& range : excluded) EXPECT_EQ(range[0].get<int>() % 10, 0);
}

TEST_F(FlawedProgram, FitsEachSideOfASlip) {
  const Json sweep = processed("--slip 0.6", {"crystal_moved"})["sweeps"][0];
  ASSERT_EQ(sweep["refinement"]["slips"].size(), 1);
  EXPECT_NEAR(sweep["refinement"]["slips"][0]["frame"].get<int>(), 51, 1);
  EXPECT_NEAR(sweep["refinement"]["slips"][0]["angle"].get<double>(), 0.6, 0.05);
  EXPECT_GT(sweep["integration"]["failures"]["at_slip"], 0);
}

TEST_F(FlawedProgram, FollowsACrystalOffTheAxis) {
  const Json moved = repair_of(processed("--off-axis 0.4", {"crystal_moved"}), "crystal_moved");
  EXPECT_NEAR(moved["new"][0].get<double>(), 0.38, 0.05);
}

TEST_F(FlawedProgram, FitsACrackedCrystalAsTheSumOfItsDomainsInStepsToo) {
  const Json sweep = processed("--crack 1", {"split_crystal"})["sweeps"][0];
  ASSERT_EQ(sweep["refinement"]["domains"].size(), 2);
  EXPECT_NEAR(sweep["refinement"]["domains"][1]["angle"].get<double>(), 1, 0.05);
  EXPECT_NEAR(sweep["integration"]["domain_fractions"][1][1].get<double>(), 1.0 / 3, 0.02);

  succeed("process sim -o steps --step-files -j 1");
  EXPECT_EQ(contents(path("steps/merged.mtz")), contents(path("out/merged.mtz")));
  succeed("integrate steps/refined.expt steps/refined.refl -o again");
  succeed("scale again/integrated.expt again/integrated.refl -o again");
  EXPECT_GT(correlation("again/merged.mtz", "out/merged.mtz"), 0.9995);
}

TEST_F(FlawedProgram, APerfectTwinsOwnGroupIsAmongTheCandidates) {
  succeed(
      "simulate -o sim --cell 50,50,60,90,90,90 --space-group P41 --pixels 500 --d-min 2.4 "
      "--photons 800 --frame-count 100 --width 0.8 --twin 0.5");
  succeed("process sim -o out");
  const Json json = report("out");
  EXPECT_EQ(codes_of(json), (Codes{"laue_group_uncertain", "twinning"}));
  EXPECT_EQ(std::ranges::count(json["crystal"]["space_group_candidates"], "P 41"), 1);
}

TEST_F(FlawedProgram, DataThatDisagreeForNoKnownReasonAreNotSound) {
  simulate("-o sim --frame-count 100 --width 0.8");
  succeed("process sim -o out");
  succeed("scale out/XDS_ASCII.HKL -o again");
  EXPECT_TRUE(report("again")["merging"]["isa"].is_null());

  std::istringstream rows(contents(path("out/unmerged.hkl")));
  std::string noisy;
  Random random(1);
  for (std::string row; std::getline(rows, row);) {
    const double intensity = std::stod(row.substr(12, 8)) * (1 + 0.15 * random.normal());
    noisy += row.replace(12, 8, fmt::format("{:8.0f}", intensity)) + "\n";
  }
  write_whole(path("noisy.hkl"), noisy);
  succeed("scale noisy.hkl --cell 40,40,30,90,90,90 -o noisy");
  const Json json = report("noisy");
  EXPECT_FALSE(json["verdict"].get<std::string>().starts_with("Sound"));
  EXPECT_NEAR(json["merging"]["isa"].get<double>(), 1 / 0.15, 1);
  EXPECT_NE(json["warnings"].back()["message"].get<std::string>().find("cause is unknown"),
            std::string::npos);
}

struct Hklf5Row {
  Miller hkl;
  double intensity = 0, sigma = 0;
  int component = 0;
};

std::vector<Hklf5Row> hklf5_rows(const std::string& text) {
  std::vector<Hklf5Row> rows;
  std::istringstream in(text);
  for (Hklf5Row r; in >> r.hkl.h >> r.hkl.k >> r.hkl.l >> r.intensity >> r.sigma >> r.component &&
                   r.component != 0;) {
    rows.push_back(r);
  }
  return rows;
}

TEST_F(FlawedProgram, NamesASmallMoleculesTwinLawAndWritesHklf5) {
  succeed(
      "simulate -o sim --cell 9,13,17,90,103,90 --space-group P21/c --wavelength 0.6 --d-min 0.9 "
      "--pixels 500 --frame-count 180 --width 1 --photons 2000 --twin 0.35");
  succeed("process sim -o out");
  const Json json = report("out");
  EXPECT_EQ(json["crystal"]["space_group"], "P 1 21/c 1");
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.995);
  // About a and about the normal to (0 0 1) are one law in this point group.
  const Json law = json["sweeps"][0]["refinement"]["twin_laws"].at(0);
  EXPECT_EQ(law["axis"], law["reciprocal"].get<bool>() ? Json({0, 0, 1}) : Json({1, 0, 0}));

  // Every row, composite or not, is the sum of its parts' true intensities on one scale.
  const auto truth = merged_intensities(path("sim/truth.mtz"));
  const SpaceGroup monoclinic = SpaceGroup::named("P21/c").value_or(SpaceGroup());
  std::array<double, 3> written{}, expected{};
  double sum = 0;
  bool is_composite = false;
  for (const Hklf5Row& row : hklf5_rows(contents(path("out/twin.hkl")))) {
    const auto found = truth.find(monoclinic.to_asu(row.hkl).hkl);
    sum += found == truth.end() ? 0 : found->second * (std::abs(row.component) == 1 ? 0.65 : 0.35);
    const int kind = std::exchange(is_composite, row.component < 0) ? 0 : row.component;
    if (is_composite) continue;
    written.at(kind) += row.intensity;
    expected.at(kind) += std::exchange(sum, 0);
  }
  for (const int kind : {0, 2}) {
    EXPECT_NEAR(written[kind] / expected[kind] / (written[1] / expected[1]), 1, 0.04) << kind;
  }
}

TEST_F(FlawedProgram, TakesAReticularTwinForTwoLatticesAndNotForALargerCell) {
  // With cos(beta) = -a / 4c, every second layer of the two lattices coincides.
  succeed(
      "simulate -o sim --cell 30,34,42,90,100.287,90 --space-group P21 --pixels 400 --d-min 2.4 "
      "--frame-count 120 --width 1 --photons 600 --twin 0.45");
  succeed("process sim -o out");
  const Json json = report("out");
  EXPECT_NEAR(json["crystal"]["cell"][2].get<double>(), 42, 0.3);
  EXPECT_EQ(json["sweeps"][0]["refinement"]["twin_laws"].size(), 1);
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.99);
  EXPECT_TRUE(codes_of(json).contains("overlaps"));
}

}  // namespace
}  // namespace harker::test
