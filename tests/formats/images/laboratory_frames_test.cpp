// The detectors of home laboratories and electron diffractometers, and the rarer kinds of CBF.
#include <gtest/gtest.h>

#include <numeric>

#include "harker/formats/images/tiled_detectors.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/frame_samples.h"
#include "support/models.h"

namespace harker::test {
namespace {

// The first frame's values as its file has them.
std::vector<int32_t> stored_values(Experiment& experiment) {
  const auto source = open_frames(experiment);
  std::vector<int32_t> values;
  for (const uint32_t pixel : pixels_of(*source, experiment.scan.frames.first)) {
    values.push_back(static_cast<int32_t>(pixel) - experiment.detector.panels[0].added_pedestal);
  }
  return values;
}

class LaboratoryFrames : public testing::Test {
 protected:
  Experiment experiment_in(const std::string& content) const {
    write_whole(folder_ / "frame.dat", content);
    return read_headers({folder_ / "frame.dat"}).at(0).experiment;
  }

 private:
  TempFolder folder_;
};

TEST_F(LaboratoryFrames, BrukerHasItsOverflowsItsSwungDetectorAndItsGoniometer) {
  for (const int format : {86, 100}) {
    Experiment e = experiment_in(sample::bruker(format));
    EXPECT_EQ(stored_values(e), sample::rough_pixels()) << format;
    const Panel& panel = e.detector.panels.at(0);
    EXPECT_EQ(std::pair(panel.gain, panel.pedestal), std::pair(25.0, format == 100 ? 71.0 : 0.0));
    // The centre pixel is 60 mm from the crystal, and 30 degrees from the beam.
    EXPECT_LT((panel.position({1.0, 0.2}) - Vec3{-30, 0, -60 * std::cos(radians(30))}).length(),
              1e-6);
    // A backward scan is held as a forward one about the opposite axis. Chi has laid phi level.
    EXPECT_LT((e.goniometer.axis - Vec3{0, -1, 0}).length(), 1e-9);
    EXPECT_NEAR(degrees(e.scan.start), -20, 1e-9);
    EXPECT_NEAR((e.goniometer.datum * Vec3{0, 1, 0}).y, 0, 1e-9);
  }
}

TEST_F(LaboratoryFrames, CrysalisIsReadInEveryCompression) {
  for (const char* compression : {"TY1", "TY5", "TY6", "NO "}) {
    Experiment e = experiment_in(sample::crysalis(compression));
    EXPECT_EQ(stored_values(e), sample::rough_pixels()) << compression;
    EXPECT_LT((e.detector.panels.at(0).origin - Vec3{-0.8, -0.1, -40}).length(), 1e-9);
    EXPECT_NEAR(degrees(e.scan.angle_at(1)), 10.5, 1e-9);
  }
}

TEST_F(LaboratoryFrames, DtrekHasItsAxesAndItsExpandedPixels) {
  Experiment e = experiment_in(sample::dtrek());
  EXPECT_EQ(stored_values(e).back(), 40000);
  const Panel& panel = e.detector.panels.at(0);
  EXPECT_LT((panel.origin - Vec3{-1, 50, 0.2}).length(), 1e-9);
  EXPECT_LT((panel.slow - Vec3{0, 0, -1}).length(), 1e-9);
  EXPECT_NEAR(degrees(e.scan.angle_at(1)), 5.25, 1e-9);
  EXPECT_EQ(e.beam.polarization_fraction, 0.52);
}

TEST_F(LaboratoryFrames, MarccdIsReadInEitherByteOrder) {
  for (const bool is_big_endian : {false, true}) {
    Experiment e = experiment_in(sample::marccd(is_big_endian));
    EXPECT_EQ(stored_values(e).back(), 1059);
    EXPECT_LT((e.detector.panels.at(0).origin - Vec3{-9.5 * 0.079, 1.5 * 0.079, -120}).length(),
              1e-9);
    EXPECT_NEAR(e.beam.wavelength, 0.9795, 1e-9);
    EXPECT_NEAR(degrees(e.scan.angle_at(1)), 31, 1e-9);
  }
}

TEST_F(LaboratoryFrames, ADectrisTiffHasItsGeometry) {
  Experiment e = experiment_in(sample::tiff(sample::kMiniCbfLines));
  EXPECT_EQ(stored_values(e), sample::rough_pixels());
  EXPECT_NEAR(e.distance(), 100, 1e-9);
}

TEST_F(LaboratoryFrames, PackedCbfIsWhatCbflibPacked) {
  for (const std::string& file : sample::packed_cbfs()) {
    Experiment e = experiment_in(file);
    EXPECT_EQ(stored_values(e), sample::packed_pixels());
  }
}

TEST_F(LaboratoryFrames, SixteenBitByteOffsetsWrapAround) {
  // 5, and then 40005 as a step of -25536.
  Experiment e = experiment_in(sample::cbf("\"x-CBF_BYTE_OFFSET\"", "unsigned 16-bit",
                                           "\x05\x80\x40\x9c" + std::string(33, '\0')));
  EXPECT_EQ(stored_values(e).back(), 40005);
}

TEST(TiledDetectors, ThePilatus12mLiesOnACylinderAndATimepixHasWideSeams) {
  const Detector curved =
      pilatus_12m({.pixel_size = {0.172, 0.172}, .width = 2463, .height = 5071}, {1075, 2594}, 0);
  ASSERT_EQ(curved.panels.size(), 24);
  for (const Panel& panel : curved.panels) EXPECT_NEAR(panel.distance(), 250, 1e-9);
  EXPECT_EQ(&curved.facing(Beam().direction), &curved.panels[12]);

  Panel whole{.pixel_size = {0.055, 0.055}, .width = 512, .height = 512};
  face_the_beam(whole, {256, 256}, 300);
  const Detector quad = timepix_quad(whole, {256, 256});
  ASSERT_EQ(quad.panels.size(), 4);
  EXPECT_LT((quad.panels[3].origin - Vec3{0.165, -0.165, -300}).length(), 1e-9);
}

// The sums are those of fabio, and for the packed file that of CBFlib.
TEST(RealFrames, HaveThePixelsThatOtherReadersGive) {
  for (const auto& [name, sum] : {std::pair<const char*, int64_t>{"b191_1_9_1.img", 6737309},
                                  {"mo_Ge_1_m11_m5_139f_MP98p9_OmSc_600s_01_0001.sfrm", 149522431},
                                  {"Cr8F8140k103.0026", 75855979},
                                  {"221109_phi_0001.cbf", 319689908}}) {
    const fs::path path = reference_data("images/others") / name;
    SKIP_WITHOUT(path);
    Experiment e = read_headers({path}).at(0).experiment;
    const std::vector<int32_t> values = stored_values(e);
    EXPECT_EQ(std::accumulate(values.begin(), values.end(), int64_t{0}), sum) << name;
  }
}

}  // namespace
}  // namespace harker::test
