#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "harker/formats/crystfel/geom.h"
#include "harker/formats/hdf5/writer.h"
#include "harker/formats/import/image_formats.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"
#include "support/samples.h"

namespace harker::test {
namespace {

// What a NeXus file of two 3 x 2 frames says of its experiment. The defaults are a sound master.
struct NexusFile {
  bool is_declared = true, has_wavelength = true, has_position = true;
  const char* distance_units = "mm";
};

class FormatChoice : public testing::Test {
 protected:
  FormatChoice() {
    write_whole(folder / "x.geom",
                "wavelength = 1.3 A\nclen = 80 mm\nres = 5000\n"
                "data = /entry/instrument/detector/data\ndim0 = %\ndim1 = ss\ndim2 = fs\n"
                "p/min_fs = 0\np/max_fs = 2\np/min_ss = 0\np/max_ss = 1\n"
                "p/fs = x\np/ss = y\np/corner_x = 1\np/corner_y = 1\n");
  }

  fs::path write_nexus(const NexusFile& nexus) const {
    const auto lock = hdf5_lock();
    const Hdf5Writer entry = Hdf5Writer(folder / "run.h5").group("entry", "NXentry");
    const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
    const Hdf5Writer detector = instrument.group("detector", "NXdetector");
    detector.dataset("data", H5T_NATIVE_INT, {2, 2, 3}, std::vector(12, 7).data());
    if (nexus.is_declared) entry.field("definition", "NXmx");
    if (nexus.has_wavelength) {
      instrument.group("beam", "NXbeam").field("incident_wavelength", 0.9, "angstrom");
    }
    if (nexus.has_position) {
      for (const char* name : {"x_pixel_size", "y_pixel_size", "beam_center_x", "beam_center_y"}) {
        detector.field(name, 0.1, "mm");
      }
      detector.field("distance", 100, nexus.distance_units);
    }
    return folder / "run.h5";
  }

  std::vector<SweepHeader> with_geom(const std::vector<fs::path>& inputs) const {
    const CrystfelGeom geom(folder / "x.geom");
    return read_headers(inputs, &geom);
  }

  TempFolder folder;
};

TEST_F(FormatChoice, AFaultyMasterGivesItsNxmxErrorWithOrWithoutAGeometryFile) {
  for (const auto& [nexus, error] :
       {std::pair{NexusFile{.distance_units = "feet"}, "unknown units 'feet'"},
        {{.is_declared = false, .distance_units = "feet"}, "unknown units 'feet'"}}) {
    const fs::path master = write_nexus(nexus);
    EXPECT_FAULT(read_headers({master}), InputError, error);
    EXPECT_FAULT(with_geom({master}), InputError, error);
  }
}

TEST_F(FormatChoice, WhatAMasterLacksIsLeftToTheOptions) {
  EXPECT_TRUE(read_headers({write_nexus({.has_wavelength = false})}).at(0).lacks("--wavelength"));
  const SweepHeader header = read_headers({write_nexus({.has_position = false})}).at(0);
  EXPECT_TRUE(header.lacks("--distance") && header.lacks("--pixel-size") &&
              !header.lacks("--wavelength"));
}

TEST_F(FormatChoice, ASoundMasterIsNxmxWhetherItSaysSoOrNot) {
  write_whole(folder / "cut.h5", "\x89HDF\r\n\x1a\n");
  for (const bool is_declared : {true, false}) {
    const SweepHeader header =
        with_geom({folder / "cut.h5", write_nexus({.is_declared = is_declared})}).at(0);
    EXPECT_EQ(header.stills, nullptr);
    EXPECT_NEAR(header.experiment.beam.wavelength, 0.9, 1e-12);
    EXPECT_EQ(header.faults.size(), 1);
  }
}

TEST_F(FormatChoice, OtherNexusFilesAreEventsOrTheFramesOfAnXdsInp) {
  write_whole(folder / "cut.h5", "\x89HDF\r\n\x1a\n");
  write_whole(folder / "XDS.INP",
              "NAME_TEMPLATE_OF_DATA_FRAMES=run.h5 DATA_RANGE=1 2 OSCILLATION_RANGE=1\n"
              "X-RAY_WAVELENGTH=1 DETECTOR_DISTANCE=90 NX=3 NY=2 QX=0.1 QY=0.1 ORGX=1 ORGY=1\n"
              "ROTATION_AXIS=1 0 0\n");
  for (const NexusFile& nexus : {NexusFile{.is_declared = false, .has_wavelength = false},
                                 {.is_declared = false, .has_position = false}}) {
    const SweepHeader header = with_geom({folder / "cut.h5", write_nexus(nexus)}).at(0);
    ASSERT_NE(header.stills, nullptr);
    EXPECT_EQ(header.stills->count(), 3);
    EXPECT_EQ(pixels_of(*header.stills, 2), std::vector<uint32_t>(6, 7));
    Experiment sweep = read_headers({folder / "XDS.INP"}).at(0).experiment;
    EXPECT_EQ(pixels_of(*open_frames(sweep), 2), std::vector<uint32_t>(6, 7));
  }
}

TEST_F(FormatChoice, AFaultyMastersErrorGivesAListThatReadsItByTheGeometryFile) {
  const fs::path master = write_nexus({.distance_units = "feet"});
  const std::string line = master.string() + " //0";
  EXPECT_FAULT(with_geom({master}), InputError,
               "a .lst file of its events, with lines such as '" + line + "'");
  write_whole(folder / "events.lst", line + "\n");
  const auto stills = with_geom({folder / "events.lst"}).at(0).stills;
  EXPECT_EQ(pixels_of(*stills, 1), std::vector<uint32_t>(6, 7));
  write_whole(folder / "events.lst", "run.h5 //1\n");
  EXPECT_EQ(with_geom({folder / "events.lst"}).at(0).stills->count(), 1);
}

TEST(ImageFormats, AFileIsKnownByItsContentWhateverItsName) {
  const TempFolder folder;
  const auto format_of = [&](const std::string& content) -> std::string {
    write_whole(folder / "frame.dat", content);
    const ImageFormat* format = IdentifiedFile(folder / "frame.dat").format;
    return format != nullptr ? format->name : "";
  };
  EXPECT_EQ(format_of("###CBF: VERSION 1.5"), "CBF");
  EXPECT_EQ(format_of("{\nHEADER_BYTES=  512;"), "SMV or d*TREK");
  EXPECT_EQ(format_of(sample::mrc({}, std::vector<double>(24))), "MRC");
  EXPECT_EQ(format_of({"II*\0", 4}), "TIFF");
  EXPECT_FAULT(read_headers({folder / "frame.dat"}), InputError, "damaged TIFF");
  EXPECT_EQ(format_of("a letter"), "");
  EXPECT_FAULT(read_headers({folder / "frame.dat"}), InputError, "none of these formats: NXmx");
}

TEST(ImageFormats, EveryRowCanBeRecognisedAndRead) {
  for (const ImageFormat& format : image_formats()) {
    SCOPED_TRACE(format.name);
    EXPECT_TRUE(format.has_signature || !format.own_endings.empty());
    EXPECT_TRUE(format.read_pixels || format.read_sweep_header || format.read_list);
    EXPECT_TRUE(format.has_signature || !(format.read_pixels || format.open_stack));
    EXPECT_TRUE(format.read_sweep_header || !format.open_stack);
  }
}

TEST(ImageFormats, RealHeadersGiveTheGeometryThatDialsReads) {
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

}  // namespace
}  // namespace harker::test
