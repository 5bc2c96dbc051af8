// What NXmx and DECTRIS's format v2024.2 allow beyond one plain sweep.
#include <gtest/gtest.h>

#include "harker/formats/hdf5/writer.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Six frames of 3 x 2 pixels.
class NxmxFeatures : public testing::Test {
 protected:
  struct Groups {
    Hdf5Writer beam, detector, goniometer, data;
  };

  std::vector<SweepHeader> read(const std::function<void(const Groups&)>& complete,
                                const std::vector<double>& wavelengths = {1}) const {
    {
      const auto lock = hdf5_lock();
      const Hdf5Writer entry = Hdf5Writer(folder_ / "x_master.h5").group("entry", "NXentry");
      const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
      const Groups groups{
          instrument.group("beam", "NXbeam"), instrument.group("detector", "NXdetector"),
          entry.group("sample", "NXsample").group("goniometer", "NXtransformations"),
          entry.group("data", "NXdata")};
      if (!wavelengths.empty()) add(groups.beam, "incident_wavelength", wavelengths);
      for (const char* name : {"x_pixel_size", "y_pixel_size", "beam_center_x", "beam_center_y"}) {
        groups.detector.field(name, 0.1, "mm");
      }
      groups.detector.field("distance", 100, "mm");
      complete(groups);
    }
    return read_headers({folder_ / "x_master.h5"});
  }
  static void add(const Hdf5Writer& group, const char* name, const std::vector<double>& values) {
    group.dataset(name, H5T_NATIVE_DOUBLE, {values.size()}, values.data());
  }
  static void add_frames(const Groups& groups, int value = 7) {
    groups.data.dataset("data", H5T_NATIVE_INT, {6, 2, 3}, std::vector(36, value).data());
  }
  static double counts(SweepHeader& header, int number) {
    const double stored = pixels_of(*open_frames(header.experiment), number)[0];
    const Panel& panel = header.experiment.detector.panels[0];
    return (stored - panel.pedestal) / panel.gain;
  }

 private:
  TempFolder folder_;
};

TEST_F(NxmxFeatures, OneChannelIsReadWithAllItsMasks) {
  SweepHeader header =
      read([](const Groups& g) {
        std::vector<int> values(72);
        for (int i = 0; i < 72; ++i) values[i] = i;
        g.data.dataset("data", H5T_NATIVE_INT, {6, 2, 2, 3}, values.data());
        const auto mask = [](const Hdf5Writer& group, const char* name, size_t pixel) {
          std::array<int, 6> flags{};
          flags.at(pixel) = 4;
          group.dataset(name, H5T_NATIVE_INT, {2, 3}, flags.data());
        };
        mask(g.detector, "pixel_mask_2", 0);
        mask(g.detector.group("threshold_1_channel", "NXdetector_channel"), "pixel_mask", 1);
        mask(g.detector.group("threshold_2_channel", "NXdetector_channel"), "pixel_mask", 2);
      }).at(0);
  const auto source = open_frames(header.experiment);
  EXPECT_EQ(pixels_of(*source, 2), (std::vector<uint32_t>{12, 13, 14, 15, 16, 17}));
  const PixelMask mask = source->mask();
  EXPECT_EQ(std::tuple(mask.usable(0), mask.usable(1), mask.usable(2)),
            std::tuple(false, false, true));
}

TEST_F(NxmxFeatures, PixelsMayBeNegativeOrScaled) {
  SweepHeader negative = read([](const Groups& g) {
                           add_frames(g, -3);
                           g.detector.field("underload_value", -100);
                         }).at(0);
  EXPECT_EQ(counts(negative, 1), -3);
  SweepHeader scaled = read([](const Groups& g) {
                         add_frames(g, 450);
                         g.data.field("data_offset", -400);
                         add(g.data, "data_scaling_factor", {0.1, 0.1, 0.2, 0.1, 0.1, 0.1});
                       }).at(0);
  EXPECT_NEAR(counts(scaled, 1), 5, 1e-6);
  EXPECT_NEAR(counts(scaled, 3), 10, 1e-6);
}

TEST_F(NxmxFeatures, AMasterMayHoldSeveralWedges) {
  const auto again = read([](const Groups& g) {
    add_frames(g);
    add(g.goniometer, "omega", {0, 0.1, 0.2, 0, 0.1, 0.2});
  });
  ASSERT_EQ(again.size(), 2);
  EXPECT_EQ(again[1].experiment.scan.frames.first, 4);
  EXPECT_NEAR(degrees(again[1].experiment.scan.width), 0.1, 1e-9);

  const auto screening = read([](const Groups& g) {
    add_frames(g);
    add(g.goniometer, "omega", {0, 30, 60, 90, 120, 150});
    add(g.goniometer, "omega_end", {1, 31, 61, 91, 121, 151});
  });
  ASSERT_EQ(screening.size(), 6);
  EXPECT_NEAR(degrees(screening[2].experiment.scan.angle_at(3)), 61, 1e-9);
}

TEST_F(NxmxFeatures, AnglesThatAreUnevenOrNoNumbersAreNamed) {
  const auto with_angles = [&](const std::vector<double>& angles) {
    return read([&](const Groups& g) {
             add_frames(g);
             add(g.goniometer, "omega", angles);
           })
        .at(0);
  };
  const auto has_note = [](const SweepHeader& header, const char* part) {
    return std::ranges::any_of(header.notes, [&](const std::string& note) {
      return note.find(part) != std::string::npos;
    });
  };
  EXPECT_TRUE(has_note(with_angles({0, 0.6, 1.2, 2.2, 3.6, 5}), "from an even scan"));
  EXPECT_FALSE(has_note(with_angles({0, 1.1, 2, 2.9, 4, 5}), "from an even scan"));
  EXPECT_EQ(with_angles({0, 1, 2, 3, NAN, NAN}).experiment.scan.frames.last, 4);
  EXPECT_TRUE(has_note(with_angles(std::vector<double>(6, NAN)), "is not a number"));
}

TEST_F(NxmxFeatures, TheEnergyMayStandForTheWavelength) {
  const auto complete = [](const Groups& g) {
    add_frames(g);
    g.beam.field("incident_energy", 6.19921, "keV");
  };
  EXPECT_NEAR(read(complete, {}).at(0).experiment.beam.wavelength, 2, 1e-6);
}

TEST_F(NxmxFeatures, EachFrameMayHaveItsWavelength) {
  const std::vector<double> wavelengths{1, 1, 1, 1, 1.3, 1.3};
  const auto sweeps = read(
      [](const Groups& g) {
        add_frames(g);
        add(g.goniometer, "omega", {0, 1, 2, 3, 4, 5});
      },
      wavelengths);
  ASSERT_EQ(sweeps.size(), 2);
  EXPECT_NEAR(sweeps[1].experiment.beam.wavelength, 1.3, 1e-9);
  const auto stills =
      read([](const Groups& g) { add_frames(g); }, wavelengths).at(0).experiment.frame_wavelengths;
  ASSERT_NE(stills, nullptr);
  EXPECT_NEAR(stills->at(4), 1.3, 1e-9);
}

}  // namespace
}  // namespace harker::test
