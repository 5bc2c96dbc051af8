#include <gtest/gtest.h>

#include <cstring>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/mrc.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"
#include "support/samples.h"

namespace harker::test {
namespace {

class ImgCifAndMrc : public testing::Test {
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

TEST_F(ImgCifAndMrc, ImgCifCarriesItsAxesOnOneAnother) {
  const Experiment e =
      experiment_in("a.cbf", sample::kImgCif + cbf_binary_section(std::vector<int32_t>(12), 4, 3));
  // Half a turn of kappa mirrors phi in it, to -0.28,0,0.96, and omega then turns z into -y.
  EXPECT_LT((e.goniometer.axis - Vec3{-0.28, -0.96, 0}).length(), 1e-9);
  EXPECT_LT((e.detector.panels[0].origin - Vec3{-2, 80, 3}).length(), 1e-9);
  EXPECT_NEAR(degrees(e.scan.start), 5, 1e-9);
}

TEST_F(ImgCifAndMrc, AnMrcStackKeepsItsNegativeNoiseInAnyModeAndByteOrder) {
  for (const auto& [mode, is_big_endian] :
       {std::pair{0, false}, {1, false}, {1, true}, {2, false}, {2, true}, {6, true}}) {
    const double value = mode == 6 ? 200 : -7;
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

TEST_F(ImgCifAndMrc, AnMrcWithoutItsExperimentAsksForOptionsOrAnXdsInp) {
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
  EXPECT_EQ(pixels_of(*source, 1)[0], 3 + e.detector.panels[0].pedestal);
  EXPECT_FAULT(pixels_of(*source, 2), FrameFault, "cut short");
  EXPECT_FAULT(experiment_in("big.mrc", sample::mrc({.width = 70000}, {})), InputError, "65,535");
}

TEST_F(ImgCifAndMrc, ImgCifGivesItsGainAndItsPolarization) {
  std::string text = sample::kImgCif;
  text.insert(text.find("loop_"),
              "_array_intensities.gain 12.5\n_diffrn_radiation.polarizn_source_ratio 0.2\n");
  const Experiment e =
      experiment_in("a.cbf", text + cbf_binary_section(std::vector<int32_t>(12), 4, 3));
  EXPECT_EQ(e.detector.panels[0].gain, 12.5);
  EXPECT_NEAR(e.beam.polarization_fraction, 0.6, 1e-12);
}

TEST_F(ImgCifAndMrc, Fei2GivesTheBeamCentreAndTheAxis) {
  std::string content = sample::mrc({}, std::vector<double>(24, 3));
  const std::array<int32_t, 2> centre{3, 1};
  const double axis_angle = 90;
  std::memcpy(&content[1024 + 852], centre.data(), sizeof(centre));
  std::memcpy(&content[1024 + 140], &axis_angle, sizeof(axis_angle));
  const Experiment e = experiment_in("a.mrc", content);
  EXPECT_NEAR(e.beam_centre().value_or(Pixels()).x, 3, 1e-9);
  EXPECT_NEAR(std::abs(e.goniometer.axis.x), 1, 1e-9);
}

}  // namespace
}  // namespace harker::test
