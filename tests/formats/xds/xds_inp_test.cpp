#include <gtest/gtest.h>
#include <tiffio.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

template <class Pixel>
void write_tiff(const fs::path& path, const char* mode, int format, bool tiled) {
  TIFF* tiff = TIFFOpen(path.c_str(), mode);
  for (const auto& [tag, value] : {std::pair<int, int>{TIFFTAG_IMAGEWIDTH, 20},
                                   {TIFFTAG_IMAGELENGTH, 10},
                                   {TIFFTAG_BITSPERSAMPLE, 8 * sizeof(Pixel)},
                                   {TIFFTAG_SAMPLEFORMAT, format},
                                   {TIFFTAG_COMPRESSION, COMPRESSION_LZW},
                                   {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK}}) {
    TIFFSetField(tiff, tag, value);
  }
  std::vector<Pixel> values(256);
  if (tiled) {
    TIFFSetField(tiff, TIFFTAG_TILEWIDTH, 16);
    TIFFSetField(tiff, TIFFTAG_TILELENGTH, 16);
    for (const int x : {0, 16}) {
      for (int i = 0; i < 256; ++i) values[i] = static_cast<Pixel>((i >> 4) * 20 + i % 16 + x);
      TIFFWriteTile(tiff, values.data(), x, 0, 0, 0);
    }
  } else {
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 3);
    for (int y = 0; y < 10; ++y) {
      for (int x = 0; x < 20; ++x) values[x] = static_cast<Pixel>(y * 20 + x);
      TIFFWriteScanline(tiff, values.data(), y, 0);
    }
  }
  TIFFClose(tiff);
}

constexpr const char* kXdsInp =
    "\xef\xbb\xbf! a comment = nothing\r\n"
    "NAME_TEMPLATE_OF_DATA_FRAMES= my frames/??.tif  TIFF ! the format\r\n"
    "data_range=2 4\tSTARTING_FRAME=0 STARTING_ANGLE = -30 OSCILLATION_RANGE= 0.5\r\n\r\n"
    "X-RAY_WAVELENGTH=0.0251 DETECTOR_DISTANCE= 400 NX=20 NY=10 QX=0.05 QY=0.1 ORGX=8.5 "
    "ORGY=3.5\r\n"
    "ROTATION_AXIS= 0.6 0.8 0  UNTRUSTED_RECTANGLE= 3 6 0 11\r\n"
    "SPACE_GROUP_NUMBER=19 UNIT_CELL_CONSTANTS=5 8 12 90 90 90 EXCLUDE_DATA_RANGE=3 3\r\n";

class XdsInp : public testing::Test {
 protected:
  XdsInp() {
    fs::create_directory(folder_ / "my frames");
    write_tiff<uint8_t>(folder_ / "my frames/01.tif", "w", SAMPLEFORMAT_UINT, false);
    write_tiff<int16_t>(folder_ / "my frames/02.tif", "wb", SAMPLEFORMAT_INT, false);
    write_tiff<uint32_t>(folder_ / "my frames/03.tif", "w", SAMPLEFORMAT_UINT, true);
    write_tiff<float>(folder_ / "my frames/04.tif", "w", SAMPLEFORMAT_IEEEFP, false);
  }
  SweepHeader read(const std::string& more_lines = "") const {
    write_whole(folder_ / "XDS.INP", kXdsInp + more_lines);
    return read_headers({folder_ / "XDS.INP"}).at(0);
  }

 private:
  TempFolder folder_;
};

TEST_F(XdsInp, GivesTheGeometryInTheImgcifFrame) {
  const SweepHeader header = read();
  const Experiment& e = header.experiment;
  const Panel& panel = e.detector.panels.at(0);
  EXPECT_LT((panel.origin - Vec3{-0.4, 0.3, -400}).length(), 1e-9);
  EXPECT_LT((e.goniometer.axis - Vec3{0.6, -0.8, 0}).length(), 1e-9);
  EXPECT_NEAR(degrees(e.scan.start), -29, 1e-9);
  EXPECT_TRUE(e.scan.is_excluded(3));
  EXPECT_EQ(e.beam.probe, Probe::electron);
  EXPECT_FALSE(panel.gain_is_known);
  EXPECT_EQ(std::pair(panel.masked.at(0).x0, panel.masked.at(0).x1), std::pair(3, 5));
  EXPECT_EQ(header.known.group, group("P212121"));
}

TEST_F(XdsInp, ReadsTiffsOfEveryKind) {
  Experiment experiment = read().experiment;
  for (const int number : {1, 2, 3, 4}) {
    const std::vector<uint32_t> pixels = pixels_of(*open_frames(experiment), number);
    for (uint32_t i = 0; i < 200; ++i) ASSERT_EQ(pixels.at(i), i) << number;
  }
}

TEST_F(XdsInp, SegmentsBecomePanels) {
  const auto panels =
      read("SEGMENT=1 20 1 5\nSEGMENT=1 20 6 10 SEGMENT_ORGY=-2 SEGMENT_DISTANCE=1\n")
          .experiment.detector.panels;
  ASSERT_EQ(panels.size(), 2);
  EXPECT_LT((panels[0].origin - Vec3{-0.4, 0.3, -400}).length(), 1e-9);
  EXPECT_LT((panels[1].origin - Vec3{-0.4, -0.4, -401}).length(), 1e-9);
  EXPECT_EQ(panels[1].frame_y, 5);
}

TEST_F(XdsInp, NamesTheLineOfAFault) {
  EXPECT_FAULT(read("QX=0,055\n"), InputError, "line 8: QX= 0,055");
  EXPECT_FAULT(read("ROTATION_AXIS= 1 0\n"), InputError, "needs 3 numbers");
  EXPECT_FAULT(read("NAME_TEMPLATE_OF_DATA_FRAMES=gone_???.tif\n"), InputError, "no such frames");
}

TEST_F(XdsInp, NamesWhatItDoesNotApply) {
  const SweepHeader header = read("EXLUDE_DATA_RANGE= 2 2\n#ORGX= 1 ORGY= 1\nNX=20, NY=10,\n");
  EXPECT_LT((header.experiment.detector.panels.at(0).origin - Vec3{-0.4, 0.3, -400}).length(),
            1e-9);
  EXPECT_EQ(
      header.notes.back(),
      "These parts of XDS.INP are not applied: EXLUDE_DATA_RANGE=, '#ORGX= 1 ORGY= 1' on line 9.");
}

TEST_F(XdsInp, AppliesWhatExcludesPixelsAndShells) {
  const auto is_masked = [](const SweepHeader& header, int x, int y) {
    return std::ranges::any_of(header.experiment.detector.panels[0].masked,
                               [&](const Rectangle& r) { return r.contains(x, y); });
  };
  // The detector is 1 mm square, and pixel 9,4 is next to its middle.
  const SweepHeader ring = read("TRUSTED_REGION= 0.3 0.8\n");
  EXPECT_EQ(std::tuple(is_masked(ring, 9, 4), is_masked(ring, 15, 4), is_masked(ring, 19, 4)),
            std::tuple(true, false, true));
  const SweepHeader wedge = read("UNTRUSTED_QUADRILATERAL= 10 1 20 1 20 9 19 9\n");
  EXPECT_EQ(std::pair(is_masked(wedge, 15, 2), is_masked(wedge, 11, 6)), std::pair(true, false));

  SweepHeader header = read(
      "MINIMUM_VALID_PIXEL_VALUE= 3 EXCLUDE_RESOLUTION_RANGE= 3.9 3.8 REFERENCE_DATA_SET= a.HKL\n");
  const std::vector<uint32_t> pixels = pixels_of(*open_frames(header.experiment), 2);
  EXPECT_EQ(std::pair(pixels[2] > 60000, pixels[3]), std::pair(true, 3U));
  EXPECT_TRUE(header.range.contains(3.7) && !header.range.contains(3.85));
  EXPECT_EQ(header.reference.value_or("").filename(), "a.HKL");
}

TEST_F(XdsInp, FindsFramesThatMovedWithItAndCountsOnlyThoseThatExist) {
  const SweepHeader header =
      read("NAME_TEMPLATE_OF_DATA_FRAMES= /gone/visit/my frames/??.tif\nDATA_RANGE= 1 9000000\n");
  EXPECT_EQ(header.experiment.scan.frames.last, 4);
  EXPECT_EQ(header.warnings.at(0).code, "frames_missing");
}

}  // namespace
}  // namespace harker::test
