#include <fmt/core.h>
#include <gtest/gtest.h>
#include <tiffio.h>

#include <nlohmann/json.hpp>

#include "harker/formats/images/cbf.h"
#include "harker/formats/import/images.h"
#include "harker/formats/images/mask_file.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Differences of every width, and a gap's marker.
PaintedFrames rough_frames() {
  return {37, 21,
          [](int, int x, int, Random& random) {
            return x == 5 ? UINT32_MAX
                          : static_cast<uint32_t>(
                                random.uniform() < 0.1 ? std::exp(random.uniform(0, 21.4)) : 3);
          },
          true};
}

void write_cbfs(const fs::path& folder, const std::vector<int>& numbers,
                const Experiment& experiment = make_experiment()) {
  for (const int number : numbers) {
    Frame frame;
    rough_frames().read(number, frame);
    write_minicbf(folder / fmt::format("x_1_{:04}.cbf", number), experiment, number, frame);
  }
}

TEST(Cbf, AFolderATemplateAndAListAreOneSweepHoweverCompressed) {
  const TempFolder folder;
  write_cbfs(folder.path(), {3, 4, 5, 7});
  for (const auto& inputs :
       std::vector<std::vector<fs::path>>{{folder.path()},
                                          {folder / "x_1_####.cbf"},
                                          {folder / "x_1_0007.cbf", folder / "x_1_0003.cbf",
                                           folder / "x_1_0004.cbf", folder / "x_1_0005.cbf"}}) {
    std::vector<SweepHeader> headers = read_headers(inputs);
    ASSERT_EQ(headers.size(), 1);
    Experiment& e = headers[0].experiment;
    EXPECT_EQ(std::pair(e.scan.frames.first, e.scan.frames.last), std::pair(3, 7));
    EXPECT_NEAR(degrees(e.scan.start), -9, 1e-9);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).y, 488.1, 1e-6);
    EXPECT_EQ(e.detector.panels[0].material, "Si");
    EXPECT_EQ(pixels_of(*open_frames(e), 7), pixels_of(rough_frames(), 7));
    EXPECT_FAULT(pixels_of(*open_frames(e), 6), FrameFault, "x_1_0006.cbf");
  }
  gzip_file(folder / "x_1_0003.cbf");
  bzip2_file(folder / "x_1_0004.cbf");
  for (const fs::path& input : {folder / "x_1_####.cbf", folder.path()}) {
    std::vector<SweepHeader> headers = read_headers({input});
    ASSERT_EQ(headers.size(), 1);
    const auto source = open_frames(headers[0].experiment);
    for (const int number : {3, 4, 4, 5}) {
      EXPECT_EQ(pixels_of(*source, number), pixels_of(rough_frames(), number));
    }
  }
}

TEST(Cbf, FramesThatWereNotNamedAreExcluded) {
  const TempFolder folder;
  write_cbfs(folder.path(), {1, 2, 3});
  const Scan scan =
      read_headers({folder / "x_1_0001.cbf", folder / "x_1_0003.cbf"}).at(0).experiment.scan;
  EXPECT_TRUE(scan.is_excluded(2));
  EXPECT_FALSE(scan.is_excluded(3));
}

TEST(Cbf, ScreeningImagesAreSeparateWedges) {
  const TempFolder folder;
  Experiment experiment = make_experiment();
  for (const int number : {1, 2, 3}) {
    experiment.scan = {{number, number}, radians(45 * number), radians(1)};
    write_cbfs(folder.path(), {number}, experiment);
  }
  const auto headers = read_headers({folder.path()});
  ASSERT_EQ(headers.size(), 3);
  EXPECT_NEAR(degrees(headers[2].experiment.scan.start), 135, 1e-9);
  EXPECT_EQ(headers[1].experiment.scan.frames.count(), 1);
}

TEST(Cbf, ACutFrameIsUnreadableAndTheRestServe) {
  const TempFolder folder;
  write_cbfs(folder.path(), {1, 2, 3});
  const std::string whole = contents(folder / "x_1_0001.cbf");
  for (size_t size = 0; size < whole.size() - 50; size += 37) {
    write_whole(folder / "x_1_0001.cbf", whole.substr(0, size));
    Experiment experiment = read_headers({folder.path()}).at(0).experiment;
    EXPECT_NEAR(degrees(experiment.scan.start), -10, 1e-9);
    EXPECT_FAULT(pixels_of(*open_frames(experiment), 1), FrameFault, "x_1_0001.cbf");
  }
}

TEST(Images, RealHeadersGiveTheGeometryThatDialsReads) {
  SKIP_WITHOUT(reference_data("images/geometry.json"));
  const auto all = nlohmann::json::parse(contents(reference_data("images/geometry.json")));
  for (const char* name :
       {"nxmx/Therm_6_2.nxs", "nxmx/example_1_master.h5", "single/run2_1_00148.cbf.bz2",
        "single/omega_scan_0001.cbf.bz2", "cysteine-wedges/l-cyst_04_00001.cbf.bz2",
        "single/dlsnxs2cbf_therm_0001.cbf.gz", "thaumatin-stills/thau_3_2_0003.cbf.bz2"}) {
    SCOPED_TRACE(name);
    const Experiment e = read_headers({reference_data("images") / name}).at(0).experiment;
    const auto origin = all[name]["origin"].get<std::array<double, 3>>();
    EXPECT_LT((e.detector.panels[0].origin - Vec3{origin[0], origin[1], origin[2]}).length(), 0.02);
    const auto axis = all[name].value("axis", std::array<double, 3>{});
    EXPECT_LT(e.scan.width * (e.goniometer.axis - Vec3{axis[0], axis[1], axis[2]}).length(), 1e-6);
    EXPECT_EQ(e.detector.panels[0].width, all[name]["image_size"][0].get<int>());
    EXPECT_NEAR(e.beam.wavelength, all[name]["wavelength"].get<double>(), 1e-5);
    EXPECT_NEAR(degrees(e.scan.width), all[name]["oscillation"][1].get<double>(), 1e-6);
  }
}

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

TEST(MaskFile, AnImageAndADialsPickleGiveTheSameRectangles) {
  const TempFolder folder;
  Experiment experiment = make_experiment();
  experiment.detector.panels[0].width = 8;
  experiment.detector.panels[0].height = 6;
  const PaintedFrames mask(8, 6, [](int, int x, int y, Random&) {
    return (x >= 2 && x < 5 && y < 3) || (x == 7 && y == 5) ? 9 : 0;
  });
  Frame frame;
  mask.read(1, frame);
  write_minicbf(folder / "mask.cbf", experiment, 1, frame);
  // The count of 48 is itself the character '0'.
  std::string pickle = "\x80\x04 scitbx_array_family_flex_ext bool K1 \x02\x30";
  for (size_t at = 0; at < frame.size(); ++at) pickle += frame[at] == 0 ? '1' : '0';
  write_whole(folder / "pixels.mask", pickle + "\x94.");
  for (const char* name : {"mask.cbf", "pixels.mask"}) {
    Detector detector = experiment.detector;
    apply_mask_file(folder / name, detector);
    std::vector<int> edges;
    for (const Rectangle& r : detector.panels[0].masked) {
      edges.insert(edges.end(), {r.x0, r.y0, r.x1, r.y1});
    }
    EXPECT_EQ(edges, (std::vector{2, 0, 5, 3, 7, 5, 8, 6})) << name;
    detector.panels[0].width = 9;
    EXPECT_FAULT(apply_mask_file(folder / name, detector), InputError, "9 x 6");
  }
}

TEST(Files, AFailedWriteLeavesTheEarlierFileAndNothingElse) {
  const TempFolder folder;
  write_whole(folder / "a", "earlier");
  const auto fail = [](std::ostream& out) {
    out << "half";
    out.setstate(std::ios::badbit);
  };
  EXPECT_FAULT(write_whole(folder / "a", fail), InputError, "cannot be written");
  EXPECT_EQ(contents(folder / "a"), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, CutCompressionIsAnError) {
  const TempFolder folder;
  for (const auto compress : {gzip_file, bzip2_file}) {
    write_whole(folder / "a", std::string(100000, 'x'));
    const fs::path packed = compress(folder / "a");
    EXPECT_EQ(read_text(packed).size(), 100000);
    fs::resize_file(packed, fs::file_size(packed) - 9);
    EXPECT_FAULT(read_text(packed), InputError, "cut short");
  }
}

}  // namespace
}  // namespace harker::test
