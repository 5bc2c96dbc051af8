#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numeric>

#include "harker/formats/hdf5/writer.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

constexpr hsize_t kRows = 6, kColumns = 10, kPixels = kRows * kColumns;

// Frame n holds n, n + 1, and so on.
std::vector<uint32_t> frame_values(int number) {
  std::vector<uint32_t> values(kPixels);
  std::iota(values.begin(), values.end(), number);
  return values;
}

struct Stack {
  hid_t type = H5T_STD_U16LE;
  int first = 1, frames = 3, written = 3;
  std::array<hsize_t, 3> chunk{1, kRows, kColumns};
  bool shuffle = false;
};

void write_stack(const Hdf5Writer& group, const Stack& s) {
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(*creation, 3, s.chunk.data());
  if (s.shuffle) H5Pset_shuffle(*creation);
  H5Pset_deflate(*creation, 1);
  const Hdf5Writer data = group.dataset(
      "data", s.type, {static_cast<hsize_t>(s.frames), kRows, kColumns}, nullptr, *creation);
  for (int i = 0; i < s.written; ++i) {
    const Hdf5Id space(H5Dget_space(data.id()));
    const std::array<hsize_t, 3> start{static_cast<hsize_t>(i)}, count{1, kRows, kColumns};
    H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    data.check(H5Dwrite(data.id(), H5T_NATIVE_UINT32,
                        *Hdf5Id(H5Screate_simple(3, count.data(), nullptr)), *space, H5P_DEFAULT,
                        frame_values(s.first + i).data()));
  }
}

// With odd units, a vector that is not of unit length, data_size the wrong way round, a swung
// detector, and a backward scan of an axis that another carries.
Hdf5Writer write_master(const fs::path& path, int frames) {
  const Hdf5Writer entry = Hdf5Writer(path).group("entry", "NXentry");
  const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
  instrument.group("beam", "NXbeam").field("incident_wavelength", 0.098, "nm");
  const auto axis = [](const Hdf5Writer& field, std::array<double, 3> vector, const char* carrier) {
    field.attribute("vector", vector);
    field.attribute("depends_on", carrier);
    return field;
  };
  const Hdf5Writer detector = instrument.group("eiger", "NXdetector");
  axis(detector.field("two_theta", 90, "degrees"), {-1, 0, 0}, ".");
  axis(detector.field("z", 0.2, "m"), {0, 0, 5}, "two_theta");
  detector.group("detectorSpecific", "NXcollection")
      .field("countrate_correction_count_cutoff", 5000.0);
  const Hdf5Writer module = detector.group("module", "NXdetector_module");
  module.field("data_origin", std::vector{0, 0});
  module.field("data_size", std::vector<int>{kColumns, kRows});
  axis(module.field("module_offset", 0, "mm"), {1, 0, 0}, "../z")
      .attribute("offset", std::array{3.0, 4.0, 0.0});
  axis(module.field("fast_pixel_direction", 75, "um"), {-1, 0, 0}, "module_offset");
  axis(module.field("slow_pixel_direction", 75, "um"), {0, -1, 0}, "module_offset");
  const Hdf5Writer sample = entry.group("sample", "NXsample");
  sample.field("depends_on", "phi");
  std::vector<double> angles(frames);
  for (int i = 0; i < frames; ++i) angles[i] = 10 - 0.5 * i;
  axis(sample.dataset("phi", H5T_NATIVE_DOUBLE, {angles.size()}, angles.data()), {-1, 0, 0},
       "/entry/sample/chi")
      .attribute("units", "deg");
  axis(sample.field("chi", kPi / 2, "rad"), {0, 0, -1}, ".");
  return entry.group("data", "NXdata");
}

TEST(Nxmx, ReadsGeometryThroughChainsAndUnits) {
  const TempFolder folder;
  write_stack(write_master(folder / "a.nxs", 3), {});
  const Experiment e = read_headers({folder.path()}).at(0).experiment;
  const Panel& panel = e.detector.panels.at(0);
  EXPECT_NEAR(e.beam.wavelength, 0.98, 1e-12);
  EXPECT_EQ(panel.width, kColumns);
  EXPECT_EQ(panel.trusted_max, 5000);
  EXPECT_NEAR(panel.pixel_size.y, 0.075, 1e-12);
  EXPECT_LT((panel.origin - Vec3{-3, 200, 4}).length(), 1e-9);
  EXPECT_LT((panel.slow - Vec3{0, 0, -1}).length(), 1e-9);
  EXPECT_LT((e.goniometer.axis - Vec3{0, -1, 0}).length(), 1e-9);
  EXPECT_NEAR(degrees(e.scan.start), -10, 1e-9);
  EXPECT_NEAR(degrees(e.scan.width), 0.5, 1e-9);
}

TEST(Nxmx, ReadsEveryPixelTypeAndChunking) {
  const TempFolder folder;
  int n = 0;
  for (const Stack& stack : {Stack{H5T_STD_U8LE},
                             {H5T_STD_I8LE},
                             {H5T_STD_I16LE},
                             {H5T_STD_U16BE},
                             {H5T_STD_I32LE},
                             {H5T_STD_I64LE},
                             {H5T_IEEE_F32LE},
                             {.type = H5T_STD_U32LE, .shuffle = true},
                             {.chunk = {2, 4, 4}}}) {
    const fs::path path = folder / fmt::format("{}.h5", ++n);
    write_stack(write_master(path, 3), stack);
    EXPECT_EQ(pixels_of(*open_nxmx_frames(n % 2 == 0 ? gzip_file(path) : path), 2), frame_values(2))
        << n;
  }
}

// As DECTRIS wrote them before NXmx had modules, with a limit that lies in a file that is absent.
TEST(Nxmx, AnOldMasterHasItsMaskAndLimitElsewhereAndTheMaskTellsGapsFromOverloads) {
  const TempFolder folder;
  write_stack(Hdf5Writer(folder / "1.h5"), {.first = 65500});
  {
    const Hdf5Writer entry = Hdf5Writer(folder / "x_master.h5").group("entry", "NXentry");
    const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
    const double wavelength = 0.98;
    const Hdf5Id text(H5Tcopy(H5T_C_S1));
    H5Tset_size(*text, H5T_VARIABLE);
    instrument.group("beam", "NXbeam")
        .dataset("incident_wavelength", H5T_NATIVE_DOUBLE, {1}, &wavelength);
    const Hdf5Writer detector = instrument.group("detector", "NXdetector");
    const char* const material = "Si";
    detector.dataset("sensor_material", *text, {}, static_cast<const void*>(&material));
    detector.field("sensor_thickness", 450e-6, "m");
    for (const auto& [name, value] :
         {std::pair{"x_pixel_size", 75e-6}, {"y_pixel_size", 75e-6}, {"detector_distance", 0.1}}) {
      detector.field(name, value, "m");
    }
    detector.field("beam_center_x", 4, "pixel");
    detector.field("beam_center_y", 2.5, "pixel");
    H5Lcreate_external("x_meta.h5", "limit", detector.id(), "saturation_value", H5P_DEFAULT,
                       H5P_DEFAULT);
    const Hdf5Writer specific = detector.group("detectorSpecific", "NXcollection");
    specific.field("countrate_correction_count_cutoff", 65520.0);
    std::vector<uint32_t> flags(kPixels);
    flags[3] = flags[50] = 1;
    specific.dataset("pixel_mask", H5T_NATIVE_UINT32, {kRows, kColumns}, flags.data());
    const std::array omega{5.0, 5.1, 5.2};
    entry.group("sample", "NXsample")
        .group("goniometer", "NXtransformations")
        .dataset("omega", H5T_NATIVE_DOUBLE, {3}, omega.data());
    H5Lcreate_external("1.h5", "data", entry.group("data", "NXdata").id(), "data_000001",
                       H5P_DEFAULT, H5P_DEFAULT);
  }
  SweepHeader header = read_headers({folder / "x_master.h5"}).at(0);
  const Panel& panel = header.experiment.detector.panels.at(0);
  EXPECT_NEAR(header.experiment.beam.wavelength, 0.98, 1e-12);
  EXPECT_NEAR(header.experiment.beam_centre().value_or(Pixels()).y, 2.5, 1e-9);
  EXPECT_NEAR(degrees(header.experiment.scan.width), 0.1, 1e-9);
  EXPECT_EQ(std::pair(panel.material, panel.trusted_max), std::pair(std::string("Si"), 65520.0));
  EXPECT_EQ(
      std::ranges::count(header.notes, "The saturation limit is the count-rate cut-off, 65520."),
      1);
  // Pixels 50 and 51 both hold 65535, and pixel 3 a plausible count.
  const auto source = open_frames(header.experiment);
  EXPECT_EQ(pixels_of(*source, 1)[50], pixels_of(*source, 1)[51]);
  const PixelMask mask = source->mask();
  EXPECT_EQ(std::tuple(mask.usable(3), mask.usable(50), mask.usable(51)),
            std::tuple(false, false, true));
}

TEST(Nxmx, LinkedFilesMayBeAbsentOrUnfinished) {
  const TempFolder folder;
  write_stack(Hdf5Writer(folder / "1.h5"), {});
  write_stack(Hdf5Writer(folder / "3.h5"), {.first = 7, .written = 2});
  {
    const Hdf5Writer data = write_master(folder / "x_master.h5", 9);
    for (const int n : {1, 2, 3}) {
      H5Lcreate_external(fmt::format("/moved/{}.h5", n).c_str(), "data", data.id(),
                         fmt::format("data_{:06}", n).c_str(), H5P_DEFAULT, H5P_DEFAULT);
    }
  }
  const auto source = open_nxmx_frames(folder / "x_master.h5");
  EXPECT_EQ(pixels_of(*source, 3), frame_values(3));
  EXPECT_EQ(pixels_of(*source, 8), frame_values(8));
  EXPECT_FAULT(pixels_of(*source, 5), FrameFault, "2.h5");
  EXPECT_FAULT(pixels_of(*source, 9), FrameFault, "never written");
  EXPECT_FAULT(read_headers({folder / "1.h5"}), InputError, "not a data file");
}

TEST(Nxmx, AVirtualDatasetMayBeWiderInterleavedAndStartPartWay) {
  const TempFolder folder;
  write_stack(Hdf5Writer(folder / "odd.h5"), {.first = 10});
  write_stack(Hdf5Writer(folder / "even.h5"), {.first = 20});
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  const auto frames = [](hsize_t of, hsize_t first, hsize_t step) {
    const std::array<hsize_t, 3> shape{of, kRows, kColumns}, start{first}, stride{step, 1, 1},
        count{2, 1, 1}, block{1, kRows, kColumns};
    Hdf5Id space(H5Screate_simple(3, shape.data(), nullptr));
    H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), stride.data(), count.data(),
                        block.data());
    return space;
  };
  H5Pset_virtual(*creation, *frames(5, 0, 2), "odd.h5", "data", *frames(3, 1, 1));
  H5Pset_virtual(*creation, *frames(5, 1, 2), "even.h5", "/data", *frames(3, 0, 1));
  write_master(folder / "x_master.h5", 5)
      .dataset("data", H5T_STD_I64LE, {5, kRows, kColumns}, nullptr, *creation);
  const auto source = open_nxmx_frames(folder / "x_master.h5");
  for (const auto& [number, first_value] : {std::pair{1, 11}, {2, 20}, {3, 12}, {4, 21}}) {
    EXPECT_EQ(pixels_of(*source, number), frame_values(first_value));
  }
  EXPECT_FAULT(pixels_of(*source, 5), FrameFault, "no data file");
}

TEST(Nxmx, WhatIsWrittenComesBackWithItsPanels) {
  const TempFolder folder;
  Experiment written = make_experiment({.frames = 2});
  std::vector<Panel>& panels = written.detector.panels;
  panels[0].width = 70;
  panels[0].height = 40;
  panels.push_back(panels[0]);
  panels[1].frame_y = 40;
  panels[1].fast = Vec3{1, 0, 1}.unit();
  const PaintedFrames frames(
      70, 80, [](int, int, int, Random& random) { return random.poisson(3); }, true);
  write_nxmx(folder / "x_master.h5", written, frames);
  Experiment read = read_headers({folder / "x_master.h5"}).at(0).experiment;
  ASSERT_EQ(read.detector.panels.size(), 2);
  EXPECT_LT((read.detector.panels[1].position({3, 2}) - panels[1].position({3, 2})).length(), 1e-9);
  read.detector.panels[1].frame_y = 0;  // as in DIALS's files
  EXPECT_EQ(pixels_of(*open_frames(read), 2), pixels_of(frames, 2));
  EXPECT_EQ(read.detector.panels[1].frame_y, 40);
}

TEST(Nxmx, AStackTooLongToIndexIsReadChunkByChunk) {
  const TempFolder folder;
  Experiment e = make_experiment({.frames = 5001, .width = 0});
  e.detector.panels[0].width = e.detector.panels[0].height = 8;
  write_nxmx(folder / "long_master.h5", e,
             PaintedFrames(8, 8, [](int number, int x, int, Random&) { return number + x; }));
  const auto frames = open_nxmx_frames(folder / "long_master.h5");
  EXPECT_EQ(pixels_of(*frames, 1)[3], 4);
  EXPECT_EQ(pixels_of(*frames, 5001)[7], 5008);
}

}  // namespace
}  // namespace harker::test
