// Other programs' images, geometries and unmerged intensities, and ours for them.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>

#include "harker/formats/images/cbf_binary.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/formats/import/images.h"
#include "harker/formats/reflections/intensity_tables.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/images/mrc.h"
#include "harker/formats/reflections/mtz.h"
#include "harker/formats/bytes/table_text.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/scale/merge.h"
#include "support/files.h"
#include "support/models.h"
#include "support/samples.h"

namespace harker::test {
namespace {

class ForeignFiles : public testing::Test {
 protected:
  fs::path file(const std::string& name, const std::string& content) const {
    write_whole(folder / name, content);
    return folder / name;
  }
  Experiment experiment_in(const std::string& name, const std::string& content) const {
    return read_headers({file(name, content)}).at(0).experiment;
  }

  TempFolder folder;
};

TEST_F(ForeignFiles, ImgCifCarriesItsAxesOnOneAnother) {
  const Experiment e =
      experiment_in("a.cbf", sample::kImgCif + cbf_binary_section(std::vector<int32_t>(12), 4, 3));
  // Half a turn of kappa mirrors phi in it, to -0.28,0,0.96, and omega then turns z into -y.
  EXPECT_LT((e.goniometer.axis - Vec3{-0.28, -0.96, 0}).length(), 1e-9);
  EXPECT_LT((e.detector.panels[0].origin - Vec3{-2, 80, 3}).length(), 1e-9);
  EXPECT_NEAR(degrees(e.scan.start), 5, 1e-9);
}

TEST_F(ForeignFiles, AnMrcStackKeepsItsNegativeNoiseInAnyModeAndByteOrder) {
  for (const auto& [mode, is_big_endian] :
       {std::pair{0, false}, {1, false}, {1, true}, {2, false}, {2, true}, {6, true}}) {
    const double value = mode == 1 || mode == 2 ? -7 : 200;
    std::vector<double> pixels(24, 3);
    pixels[17] = value;
    Experiment e =
        experiment_in("a.mrc", sample::mrc({.mode = mode, .is_big_endian = is_big_endian}, pixels));
    open_frames(e);
    const auto source = open_frames(e);
    EXPECT_EQ(pixels_of(*source, 2)[5] - e.detector.panels[0].pedestal, value) << mode;
    EXPECT_FAULT(pixels_of(*source, 3), FrameFault, "never written");
    // 200 kV, and 0.01 1/A for each pixel of 0.028 mm.
    EXPECT_NEAR(e.beam.wavelength, 0.025079, 1e-6);
    EXPECT_NEAR(e.detector.panels[0].distance(), 0.028 / 0.01 / 0.025079, 0.01);
    EXPECT_NEAR(degrees(e.scan.angle_at(1)), -19.5, 1e-9);
  }
}

TEST_F(ForeignFiles, AnMrcWithoutItsExperimentAsksForOptionsOrAnXdsInp) {
  file("bare.mrc", sample::mrc({.volts = 0}, std::vector<double>(20, 3)));
  EXPECT_NE(run_harker(folder.path(), "import bare.mrc --distance 900")
                .err.find("give --oscillation, --wavelength, --pixel-size"),
            std::string::npos);
  EXPECT_EQ(
      run_harker(
          folder.path(),
          "import bare.mrc --distance 900 --oscillation 1 --wavelength 0.02 --pixel-size 0.055")
          .status,
      0);
  Experiment e =
      experiment_in("XDS.INP",
                    "NAME_TEMPLATE_OF_DATA_FRAMES= bare.mrc\nDATA_RANGE= 1 2 OSCILLATION_RANGE= 1 "
                    "ROTATION_AXIS= 1 0 0 X-RAY_WAVELENGTH= 0.02\nNX= 4 NY= 3 QX= 0.1 QY= 0.1 "
                    "ORGX= 2 ORGY= 2 DETECTOR_DISTANCE= 900\n");
  const auto source = open_frames(e);
  EXPECT_EQ(pixels_of(*source, 1)[0], 3 + kMrcLift);
  EXPECT_FAULT(pixels_of(*source, 2), FrameFault, "cut short");
  EXPECT_FAULT(experiment_in("big.mrc", sample::mrc({.width = 70000}, {})), InputError, "65,535");
}

TEST_F(ForeignFiles, AnXparmOfEitherLayoutCountsPixelsFromOne) {
  for (const char* text : {sample::kXparm, sample::kOldXparm}) {
    Experiment e = make_experiment();
    GeometryFile(file("GXPARM.XDS", text)).apply(e);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).x, 100.5, 1e-9);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).y, 47.5, 1e-9);
    EXPECT_EQ(e.beam.wavelength, 1.25);
    EXPECT_LT((e.goniometer.axis - Vec3{0, -1, 0}).length(), 1e-9);
    EXPECT_EQ(e.detector.panels.at(0).material, "Si");
  }
  EXPECT_FAULT(GeometryFile(file("XPARM.XDS", std::string(sample::kXparm, 150))), InputError,
               "cut short");
}

TEST_F(ForeignFiles, XdsFilesLoseTheirMisfitsAndTheirErrorModel) {
  const auto sets = read_unmerged(file("a.hkl", sample::kXdsAscii)).sweeps;
  ASSERT_EQ(sets.size(), 2);
  ASSERT_EQ(sets[0].reflections.size(), 1);
  EXPECT_EQ(sets[0].reflections[0].predicted.z, 4.5);
  EXPECT_EQ(sets[1].reflections.at(0).fitted.value, -5);
  EXPECT_NEAR(sets[1].experiment.indexed_crystal().cell().a, 30, 1e-9);
  EXPECT_EQ(sets[1].experiment.beam.wavelength, 0.98);

  const Sweep sweep = read_unmerged(file("b.hkl", sample::kIntegrateHkl)).sweeps.at(0);
  ASSERT_EQ(sweep.reflections.size(), 1);
  EXPECT_TRUE(sweep.experiment.has_geometry);
  EXPECT_NEAR(sweep.reflections[0].fitted.variance, 25 * 25 - 4e-4 * 1e6, 1e-3);
  const std::string whole = sample::kXdsAscii;
  EXPECT_FAULT(read_unmerged(file("c.hkl", whole.substr(0, whole.size() - 13))), InputError,
               "cut short");
  EXPECT_FAULT(read_unmerged(file("d.hkl", whole.substr(0, whole.size() - 18))), InputError,
               "line 17");
}

TEST_F(ForeignFiles, ShelxNumbersMayTouchAndItsCellMayLieBeside) {
  const std::string text = sample::kShelx;
  const auto rows = read_unmerged(file("a.hkl", text)).sweeps.at(0).reflections;
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[1].predicted.hkl, (Miller{-10, -110, 3}));
  EXPECT_NEAR(rows[1].summed.value, 12345.67, 0.01);
  const fs::path bare = file("b.hkl", text.substr(0, text.find("CELL")));
  EXPECT_FAULT(read_unmerged(bare), InputError, "--cell");
  file("b.ins", "TITL b\nCELL 1.54 51 160 20 90 94 90\n");
  EXPECT_EQ(read_unmerged(bare).sweeps.at(0).experiment.beam.wavelength, 1.54);
  EXPECT_FAULT(read_unmerged(file("c.hkl", "   1   0   0  323.11   10.61  -2\n")), InputError,
               "HKLF 5");
}

TEST_F(ForeignFiles, WhatIsWrittenComesBackWithItsIndicesIntensitiesAndRays) {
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

TEST_F(ForeignFiles, AnUnmergedMtzsHeaderHasTheCountAndTheRangesOfAllItsRows) {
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
    const auto [least, greatest] = std::ranges::minmax(rows, {}, value);
    EXPECT_NEAR(number(first), value(least), 1e-6);
    EXPECT_NEAR(number(second), value(greatest), 1e-6);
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

TEST_F(ForeignFiles, AnMtzsPartialsAreSummed) {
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

TEST_F(ForeignFiles, XdsOwnFilesPutTheirReflectionsWhereTheirGeometryDoes) {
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

TEST(TableText, NumbersAreThoseOfTheGeneralFormatter) {
  Random random(3);
  for (int n = 0; n < 2000; ++n) {
    const double value = (random.normal() < 0 ? -1 : 1) * std::exp(random.uniform(0, 14));
    std::string text;
    append_fixed(text, value, n % 12, n % 5);
    ASSERT_EQ(text, fmt::format("{:{}.{}f}", value, std::max(n % 12, 1), n % 5));
  }
}

}  // namespace
}  // namespace harker::test
