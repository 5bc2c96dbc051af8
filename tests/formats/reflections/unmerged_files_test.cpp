// Other programs' unmerged intensities, and Harker's files for those programs.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/mtz_file.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/formats/reflections/writers.h"
#include "harker/scale/merge.h"
#include "support/files.h"
#include "support/models.h"
#include "support/samples.h"

namespace harker::test {
namespace {

class UnmergedFiles : public testing::Test {
 protected:
  fs::path file(const std::string& name, const std::string& content) const {
    write_whole(folder / name, content);
    return folder / name;
  }

  TempFolder folder;
};

TEST_F(UnmergedFiles, XdsFilesLoseTheirMisfitsAndTheirErrorModel) {
  const auto sets = read_unmerged(file("a.hkl", sample::kXdsAscii)).sweeps;
  ASSERT_EQ(sets.size(), 2);
  ASSERT_EQ(sets[0].reflections.size(), 1);
  EXPECT_EQ(sets[0].reflections[0].predicted.z, 4.5);
  EXPECT_EQ(sets[1].reflections.at(0).profile_fitted.value, -5);
  EXPECT_NEAR(sets[1].experiment.indexed_crystal().cell().a, 30, 1e-9);
  EXPECT_EQ(sets[0].experiment.beam.wavelength, 0.98);
  EXPECT_EQ(sets[1].experiment.beam.wavelength, 0);

  const Sweep sweep = read_unmerged(file("b.hkl", sample::kIntegrateHkl)).sweeps.at(0);
  ASSERT_EQ(sweep.reflections.size(), 1);
  EXPECT_TRUE(sweep.experiment.has_geometry);
  EXPECT_NEAR(sweep.reflections[0].profile_fitted.variance, 25 * 25 - 4e-4 * 1e6, 1e-3);
  const std::string whole = sample::kXdsAscii;
  EXPECT_FAULT(read_unmerged(file("c.hkl", whole.substr(0, whole.size() - 13))), InputError,
               "cut short");
  EXPECT_FAULT(read_unmerged(file("d.hkl", whole.substr(0, whole.size() - 18))), InputError,
               "line 17");
}

TEST_F(UnmergedFiles, ShelxNumbersMayTouchAndItsCellMayLieBeside) {
  const std::string text = sample::kShelx;
  const auto rows = read_unmerged(file("a.hkl", text)).sweeps.at(0).reflections;
  ASSERT_EQ(rows.size(), 3);
  // The matrix of HKLF negates h and k.
  EXPECT_EQ(rows[1].predicted.hkl, (Miller{10, 110, 3}));
  EXPECT_NEAR(rows[1].summed.value, 12345.67, 0.01);
  const fs::path bare = file("b.hkl", text.substr(0, text.find("CELL")));
  EXPECT_FAULT(read_unmerged(bare), InputError, "--cell");
  file("b.ins", "TITL b\nCELL 1.54 51 160 20 90 94 90\n");
  EXPECT_EQ(read_unmerged(bare).sweeps.at(0).experiment.beam.wavelength, 1.54);
  EXPECT_FAULT(read_unmerged(file("c.hkl", "   1   0   0  323.11   10.61  -2\n")), InputError,
               "HKLF 5");
}

TEST_F(UnmergedFiles, WhatIsWrittenComesBackWithItsIndicesIntensitiesAndRays) {
  const Experiment e = make_experiment({{40, 40, 50, 90, 90, 120}, "P32", 4, 1, 60, 1});
  const std::vector sweeps{make_integrated(
      e, [](const Prediction& p) { return 900 * wilson_intensity(group("P32"), p.hkl); })};
  const ScaleResult scaled = scale(sweeps);
  write_unmerged_mtz(folder / "a.mtz", sweeps, scaled, 1);
  write_xds_ascii(folder / "a.HKL", sweeps, scaled, 1);
  write_shelx_hkl(folder / "b.hkl", scaled, 1);
  std::multimap<Miller, const Observation*> written;
  for (const Observation& o : scaled.equivalents.observations()) written.emplace(o.hkl, &o);
  for (const char* name : {"a.mtz", "a.HKL", "b.hkl"}) {
    SCOPED_TRACE(name);
    const auto back = read_unmerged(folder / name, {scaled.cell}).sweeps;
    ASSERT_EQ(back.size(), 1);

    Correlation intensities;
    for (const Observation& o : gather_observations(back, {})) {
      ASSERT_GT(written.count(o.hkl), 0);
      if (written.count(o.hkl) > 1) continue;
      const Observation& own = *written.find(o.hkl)->second;
      intensities.add(o.raw.value, own.scaled());
      if (name[0] != 'a') continue;
      ASSERT_NEAR(o.z, own.z, 0.06);
      ASSERT_LT(std::hypot(o.ray[0] - own.ray[0], o.ray[1] - own.ray[1], o.ray[2] - own.ray[2]),
                0.002);
    }
    EXPECT_GT(intensities.count(), 1000);
    EXPECT_GT(intensities.value(), 0.999999);
  }

  const MergedData merged{scaled.group, scaled.cell, 1, merge(uniques_of(scaled), 4)};
  write_merged_cif(folder / "a.cif", merged, merging_statistics(uniques_of(scaled), 4, false));
  const MergedData back = read_merged(folder / "a.cif").data;
  ASSERT_EQ(back.reflections.size(), merged.reflections.size());
  for (size_t i = 0; i < back.reflections.size(); ++i) {
    ASSERT_NEAR(back.reflections[i].intensity.value, merged.reflections[i].intensity.value, 0.01);
    ASSERT_EQ(back.reflections[i].free_flag == 0, merged.reflections[i].free_flag == 0);
  }
}

TEST_F(UnmergedFiles, AnUnmergedMtzsHeaderHasTheCountAndTheRangesOfAllItsRows) {
  const std::vector sweeps{make_integrated(
      make_experiment({{40, 40, 50, 90, 90, 120}, "P32", 4, 1, 60, 1}),
      [](const Prediction& p) { return 900 * wilson_intensity(group("P32"), p.hkl); })};
  const ScaleResult scaled = scale(sweeps);
  ASSERT_GT(scaled.equivalents.size(), 600);
  write_unmerged_mtz(folder / "a.mtz", sweeps, scaled, 1);
  const auto rows = mtz_rows(folder / "a.mtz", 14);
  const std::string header = contents(folder / "a.mtz").substr(80 + rows.size() * 14 * 4);
  const auto number = [&](size_t place) { return std::stod(header.substr(place, 20)); };
  EXPECT_EQ(number(header.find("NCOL") + 13), rows.size());
  const auto expect_range = [&](size_t first, size_t second, const auto& value) {
    const auto [lowest, highest] = std::ranges::minmax(rows, {}, value);
    EXPECT_NEAR(number(first), value(lowest), 1e-6);
    EXPECT_NEAR(number(second), value(highest), 1e-6);
  };
  expect_range(header.find("RESO") + 5, header.find("RESO") + 26, [&](const auto& row) {
    return square(
        (scaled.cell.reciprocal_basis() * Miller::nearest({row[0], row[1], row[2]}).real())
            .length());
  });
  for (size_t i = 0, place = 0; i < 14; ++i) {
    place = header.find("COLUMN", place + 1);
    expect_range(place + 39, place + 57, [&](const auto& row) { return row[i]; });
  }
}

TEST_F(UnmergedFiles, ABatchHeaderHasCcp4sLayout) {
  const MtzBatch batch{.number = 7,
                       .dataset = 1,
                       .phi_start = 10,
                       .phi_end = 11,
                       .wavelength = 1.5,
                       .orientation = {{{{21, 24, 27}, {22, 25, 28}, {23, 26, 29}}}},
                       .axis = {31, 32, 33},
                       .to_source = {41, 42, 43},
                       .phi_range = 0.75,
                       .mosaicity = 0.25,
                       .distance = 200,
                       .width = 300,
                       .height = 400};
  write_mtz(folder / "a.mtz", {{}, {9, 9, 9}, 1.5, "M/ISYM:Y BATCH:B", true, {batch}},
            {1, 2, 3, 1, 7});
  // Two records of 80 bytes and 29 integers come before the 156 reals.
  const std::string bytes = contents(folder / "a.mtz");
  std::array<float, 156> reals{};
  std::memcpy(reals.data(), &bytes.at(bytes.find("BH  ") + 160 + 29 * 4), sizeof(reals));
  const std::map<size_t, float> expected{{6, 21},  {7, 22},   {14, 29},   {21, 0.25}, {36, 10},
                                         {37, 11}, {38, 31},  {47, 0.75}, {59, 31},   {80, -1},
                                         {83, 41}, {86, 1.5}, {111, 200}, {114, 300}, {116, 400}};
  for (const auto& [word, value] : expected) EXPECT_EQ(reals[word], value) << word;

  const MtzBatch back = read_mtz_batches("a.mtz", Bytes(bytes.begin(), bytes.end())).batches.at(0);
  EXPECT_EQ(std::tuple(back.number, back.dataset, back.phi_start, back.phi_end, back.wavelength),
            std::tuple(7, 1, 10, 11, 1.5));
  EXPECT_EQ(std::tuple(back.orientation.rows[1].z, back.axis.y, back.to_source.z),
            std::tuple(28, 32, 43));
}

TEST_F(UnmergedFiles, AnMtzsPartialsAreSummed) {
  const std::vector sweeps{make_integrated(make_experiment({.d_min = 9, .frames = 20}),
                                           [](const Prediction&) { return 900; })};
  write_unmerged_mtz(folder / "a.mtz", sweeps, scale(sweeps), 1);
  // The first rows become parts: h, k, l, M/ISYM, BATCH, I, SIGI, a scale, and the fraction.
  std::string bytes = contents(folder / "a.mtz");
  const std::vector<std::array<float, 9>> parts{{9, 9, 9, 258, 5, 60, 4, 1, 0.62F},
                                                {9, 9, 9, 258, 4, 30, 3, 1, 0.36F},
                                                {9, 9, 9, 258, 20, 70, 5, 1, 0.7F}};
  for (size_t row = 0; row < parts.size(); ++row) {
    std::memcpy(&bytes[80 + row * 14 * 4], parts[row].data(), sizeof(parts[row]));
  }
  std::vector<Reflection> rows = read_unmerged(file("b.mtz", bytes)).sweeps.at(0).reflections;
  std::erase_if(rows, [](const Reflection& r) { return r.predicted.hkl != Miller{-9, -9, -9}; });
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(std::tuple(rows[0].summed.value, rows[0].summed.variance, rows[0].partiality),
            std::tuple(90, 25, 1));
  EXPECT_EQ(rows[1].partiality, 0.7F);
}

TEST_F(UnmergedFiles, XdsOwnFilesPutTheirReflectionsWhereTheirGeometryDoes) {
  const fs::path xds = reference_data("images/cinchonine-sweep/xds");
  SKIP_WITHOUT(xds);
  const Sweep sweep = read_unmerged(xds / "XDS_ASCII.HKL").sweeps.at(0);
  Experiment refined = sweep.experiment;
  GeometryFile(xds / "GXPARM.XDS").apply(refined);
  std::vector<double> gaps;
  for (const Reflection& r : sweep.reflections) {
    const Pixels at = refined.detector.impact(r.predicted.s1).value_or(Impact()).pixels;
    gaps.push_back(
        std::hypot(at.x - r.predicted.impact.pixels.x, at.y - r.predicted.impact.pixels.y));
  }
  EXPECT_LT(median(gaps), 0.5);
  EXPECT_TRUE(read_unmerged(xds / "INTEGRATE.HKL").sweeps.at(0).experiment.has_geometry);
}

TEST_F(UnmergedFiles, ShelxMayEndInABlankLineAndHaveAMatrix) {
  const std::string text =
      "   1   2   3   10.00    1.00\n   2   2   3   20.00    1.00\n   1   2   4   20.00    1.00\n\n"
      "_computing_structure_solution SHELXT\nCELL 0.71 5 6 7 90 90 90\nHKLF 4 1 0 1 0 0 0 1 1 0 "
      "0\n";
  EXPECT_EQ(read_unmerged(file("a.hkl", text)).sweeps.at(0).reflections.at(0).predicted.hkl,
            (Miller{2, 3, 1}));
}

TEST_F(UnmergedFiles, XdsAsciiIsInTheSettingThatItsNumberMeans) {
  for (const auto& [name, cell] :
       {std::pair{"P 2 21 21", Cell{30, 40, 50}}, {"I 1 2 1", {50, 30, 40, 90, 95, 90}}}) {
    const SpaceGroup own = group(name);
    const std::vector sweeps{
        make_integrated(make_experiment({cell, name, 4, 1, 90, 2}),
                        [&](const Prediction& p) { return 9000 * wilson_intensity(own, p.hkl); })};
    write_xds_ascii(folder / "a.HKL", sweeps, scale(sweeps), 1);
    const Sweep back = read_unmerged(folder / "a.HKL").sweeps.at(0);
    const Crystal& crystal = back.experiment.indexed_crystal();
    EXPECT_EQ(crystal.group, group(std::to_string(own.number())));
    EXPECT_NEAR(crystal.cell().volume(), cell.volume(), 1);
    for (const Reflection& r : back.reflections) {
      ASSERT_FALSE(crystal.group.is_absent(r.predicted.hkl) && r.profile_fitted.value > 50) << name;
    }
  }
}

TEST_F(UnmergedFiles, AStrayRowCostsNoFramesOrIndices) {
  std::string text = sample::kXdsAscii, rows;
  for (int n = 0; n < 400; ++n) {
    rows += fmt::format("{} {} {} 100 10 1 {}\n", 2 * (n % 5), 2 * (n / 5 % 8), 1 + n / 40, n / 10);
  }
  text.insert(text.find("!END_OF_DATA"), rows + "2 2 2 100 10 1 9000000\n400 2 2 100 10 1 3\n");
  const UnmergedFile read = read_unmerged(file("a.hkl", text));
  EXPECT_LE(read.sweeps.at(0).experiment.scan.frames.count(), 41);
  EXPECT_EQ(read.sweeps[0].reflections.size(), 401);
  EXPECT_EQ(std::ranges::count_if(
                read.notes, [](const std::string& note) { return note.ends_with("left out."); }),
            2);
}

}  // namespace
}  // namespace harker::test
