// What a header lacks, gets wrong or leaves unsaid, and data that do not go together.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/dials/expt.h"
#include "harker/formats/import/images.h"
#include "support/frame_samples.h"
#include "support/models.h"
#include "support/program.h"

namespace harker::test {
namespace {

class HeadersProgram : public Program {
 protected:
  Experiment imported(const std::string& arguments) const {
    succeed("import -o out " + arguments);
    return read_expt(path("out/imported.expt")).at(0);
  }
  bool has_note(const std::string& text) const {
    return report("out")["notes"].dump().find(text) != std::string::npos;
  }
  void write_cbf(const std::string& from, const std::string& to) const {
    std::string content = sample::packed_cbfs()[0];
    write_whole(path("a.cbf"), content.replace(content.find(from), from.size(), to));
  }
};

TEST_F(HeadersProgram, OptionsFillInBeforeAnythingIsRefused) {
  write_whole(path("a.tif"), sample::tiff("a camera"));
  EXPECT_NE(
      run("import a.tif --distance 80").err.find("give --oscillation, --pixel-size, --wavelength"),
      std::string::npos);
  const Experiment e =
      imported("a.tif --distance 80 --oscillation 1 --wavelength 1 --pixel-size 0.2 --beam 3,2");
  EXPECT_LT((e.detector.panels.at(0).origin - Vec3{-0.6, 0.4, -80}).length(), 1e-9);

  write_cbf("distance 0.1", "distance 0");
  EXPECT_NE(run("import a.cbf").err.find("give --distance"), std::string::npos);
  EXPECT_NEAR(imported("a.cbf --distance 70").distance(), 70, 1e-9);
}

TEST_F(HeadersProgram, AnImpossibleSensorIsNamed) {
  write_cbf("0.00032", "0.32");
  EXPECT_NEAR(imported("a.cbf").detector.panels.at(0).thickness, 0.32, 1e-9);
  EXPECT_TRUE(has_note("320 mm cannot be true"));
}

TEST_F(HeadersProgram, AMiniCbfMayHaveOtherUnitsAndDecimalCommas) {
  write_cbf("0.98 A", "0,098 nm");
  EXPECT_NEAR(imported("a.cbf").beam.wavelength, 0.98, 1e-9);
  write_cbf("distance 0.1 m", "distance 12 cm");
  EXPECT_NEAR(imported("a.cbf").distance(), 120, 1e-9);
  write_cbf("(3, 2)", "(3,2)");
  EXPECT_NEAR(imported("a.cbf").detector.panels.at(0).origin.y, 2 * 0.172, 1e-9);
  write_cbf("(3, 2)", "(3,5, 2,5)");
  EXPECT_NEAR(imported("a.cbf").detector.panels.at(0).origin.y, 2.5 * 0.172, 1e-9);
}

TEST_F(HeadersProgram, UnlikelyValuesAreNamedUntilAnOptionReplacesThem) {
  for (const auto& [from, to, note, option] :
       {std::array{"distance 0.1", "distance 40", "spans only", "--distance 10"},
        {"(3, 2)", "(9999, 2)", "to the side", "--beam 3,2"},
        {"(3, 2)", "(0, 0)", "no beam centre", "--beam 3,2"}}) {
    write_cbf(from, to);
    imported("a.cbf");
    EXPECT_TRUE(has_note(note)) << note;
    imported(std::string("a.cbf ") + option);
    EXPECT_FALSE(has_note(note)) << note;
  }
  write_cbf("Silicon", "GaAs");
  imported("a.cbf");
  EXPECT_TRUE(has_note("'gaas') is unknown"));
}

TEST_F(HeadersProgram, AWrongWidthIsNamedAndItsOptionJoinsTheFrames) {
  for (int n = 1; n <= 4; ++n) {
    write_cbf("Start_angle 0", fmt::format("Start_angle 0.{}", n));
    fs::rename(path("a.cbf"), path(fmt::format("x_{}.cbf", n)));
  }
  EXPECT_EQ(imported("x_#.cbf").scan.frames.count(), 1);
  EXPECT_TRUE(has_note("Frame 2 does not start where"));
  EXPECT_EQ(imported("x_#.cbf --oscillation 0.1").scan.frames.count(), 4);
}

TEST_F(HeadersProgram, OptionsAndRowsThatAreNotAppliedAreNamed) {
  simulate("-o sim --frame-count 20 --width 1");
  succeed("process sim -o out --stream --copies 2");
  EXPECT_TRUE(has_note("no stills: --stream"));
  EXPECT_TRUE(has_note("no --model: --copies"));
  for (const auto& [name, note] : {std::pair{"XDS_ASCII.HKL", "follows !END_OF_DATA"},
                                   {"unmerged.hkl", "follow the row 0 0 0"}}) {
    const std::string text = contents(path("out") / name);
    write_whole(path("joined.hkl"), text + text);
    succeed("scale joined.hkl -o out --cell 58,58,38,90,90,90");
    EXPECT_TRUE(has_note(note)) << note;
  }
  succeed("scale out/unmerged.mtz -o other --cell 116,58,38,90,90,90");
  EXPECT_NE(report("other")["warnings"].dump().find("cell_not_applied"), std::string::npos);
}

TEST_F(HeadersProgram, AnAnodesBeamIsUnpolarizedUnlessSomeoneSaysOtherwise) {
  write_cbf("0.98", "1.5418");
  EXPECT_EQ(imported("a.cbf").beam.polarization_fraction, 0.5);
  EXPECT_TRUE(has_note("Cu anode"));
  EXPECT_EQ(imported("a.cbf --polarization 0.7").beam.polarization_fraction, 0.7);
  EXPECT_GT(imported("a.cbf --wavelength 1").beam.polarization_fraction, 0.9);
  write_cbf("0.98 A", "1.5418 A\n# Polarization 0.6");
  EXPECT_EQ(imported("a.cbf").beam.polarization_fraction, 0.6);
}

TEST_F(HeadersProgram, NoiseBelowZeroIsNoOverload) {
  simulate("-o sim --frame-count 40 --width 1");
  Experiment e = read_headers({path("sim")}).at(0).experiment;
  const auto source = open_frames(e);
  const Pixels centre = e.beam_centre().value_or(Pixels());
  fs::create_directory(path("noisy"));
  Random random(1);
  for (int n = 1; n <= 40; ++n) {
    std::string file = fmt::format(
        "{{\nHEADER_BYTES=512;TYPE=signed_short;SIZE1=400;SIZE2=400;GAIN=1;OSC_START={};OSC_RANGE="
        "1;}}",
        n);
    file.resize(512, ' ');
    for (const uint32_t pixel : pixels_of(*source, n)) {
      const auto value =
          static_cast<int16_t>(pixel > 30000 ? -32768 : std::lround(pixel + 0.7 * random.normal()));
      file.append(reinterpret_cast<const char*>(&value), sizeof(value));
    }
    write_whole(path(fmt::format("noisy/x_{:02}.img", n)), file);
  }
  succeed("process sim -o clean --d-min 2.6");
  succeed(
      fmt::format("process noisy -o out --d-min 2.6 --wavelength 1 --pixel-size 0.15 --distance {} "
                  "--beam {},{}",
                  e.distance(), centre.x, centre.y));
  const auto observations = [&](const char* folder) {
    return report(folder)["merging"]["overall"]["observations"].get<double>();
  };
  EXPECT_GT(observations("out"), 0.95 * observations("clean"));
  EXPECT_GT(correlation("out/merged.mtz", "sim/truth.mtz"), 0.99);
}

TEST_F(HeadersProgram, CopiesCountOnceAndWavelengthsAreNotMergedInSilence) {
  simulate("-o a --frame-count 30 --width 1");
  simulate("-o b --frame-count 30 --width 1 --seed 2 --wavelength 1.2");
  fs::copy(path("a"), path("copy"));
  succeed("process a -o one");
  succeed("process a copy -o out");
  EXPECT_EQ(report("out")["merging"]["overall"]["observations"],
            report("one")["merging"]["overall"]["observations"]);
  EXPECT_TRUE(codes_of(report("out")).contains("sweep_left_out"));
  succeed("process a b -o out");
  EXPECT_TRUE(codes_of(report("out")).contains("wavelengths_differ"));
}

TEST_F(HeadersProgram, TheLimitAndTheDamageAreJudgedWhereThereAreData) {
  succeed(
      "simulate -o sim --cell 40,40,30,90,90,90 --pixels 400 --d-min 2.4 --frame-count 40 --width "
      "1 --seed 3");
  const auto limit = [&](const std::string& options) {
    succeed("process sim -o out " + options);
    return report("out")["merging"]["overall"]["d_min"].get<double>();
  };
  EXPECT_GT(limit("--exclude-frames 2,19,38"), limit("") - 0.1);
  limit("--d-min 1");
  EXPECT_FALSE(codes_of(report("out")).contains("radiation_damage"));
}

TEST_F(HeadersProgram, CellsGroupsAndListsMayBeTypedAsElsewhere) {
  simulate("-o sim --frame-count 10 --width 1 --format cbf");
  write_whole(path("x.cell"),
              "CrystFEL unit cell file version 1.0\na = 4 nm\nb = 40 A\nc = 30 A\nal = 90 deg\nbe "
              "= 90 deg\nga = 90 deg\n");
  std::string list;
  for (int n = 1; n <= 10; ++n) list += fmt::format("\"sim/sweep_{:05}.cbf\"\n", n);
  write_whole(path("x.lst"), list);
  succeed("process x.lst --cell x.cell --space-group 'P4(3)2(1)2' -o out");
  EXPECT_EQ(report("out")["crystal"]["space_group"], "P 43 21 2");
}

}  // namespace
}  // namespace harker::test
