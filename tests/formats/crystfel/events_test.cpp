#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/crystfel/geom.h"
#include "harker/formats/hdf5/writer.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

constexpr const char* kTwoPanels = R"(; two modules, the second turned by a quarter
photon_energy = /beam/energy
clen = /beam/clen
coffset = 0.002
res = 10000
adu_per_photon = 8
data = /entry/data
dim0 = %
dim2 = ss
dim3 = fs
mask = /entry/mask
mask_bad = 0x6
flag_morethan = 9000
min_fs = 0
max_fs = 5
min_ss = 0
max_ss = 3

a/dim1 = 0
a/corner_x = 10
a/corner_y = -20
a/fs = +x
a/ss = -1.0y
b/dim1 = 1
b/corner_x = -30
b/corner_y = 5.5
b/fs = 0.0x +1y
b/ss = x
bad_corner/panel = b
bad_corner/min_fs = 4
bad_corner/max_fs = 5
bad_corner/min_ss = 3
bad_corner/max_ss = 3
)";

class CrystfelFiles : public testing::Test {
 protected:
  fs::path write(const std::string& name, const std::string& content) const {
    write_whole(folder / name, content);
    return folder / name;
  }
  std::vector<SweepHeader> headers(const std::vector<fs::path>& inputs,
                                   const std::string& geom) const {
    const CrystfelGeom parsed(write("x.geom", geom));
    return read_headers(inputs, &parsed);
  }

  // Three events of two panels; a pixel holds its place in the file, less 10.
  fs::path write_cxi(const std::string& name, double length = 100) const {
    const auto lock = hdf5_lock();
    const Hdf5Writer file(folder / name);
    std::vector<float> values(size_t{3} * 48);
    for (size_t at = 0; at < values.size(); ++at) values[at] = static_cast<float>(at) - 10;
    values[49] = 9500;
    std::vector<int> mask(values.size(), 1);
    mask[48 + 26] = 4;
    const Hdf5Writer entry = file.group("entry", "NXentry"), beam = file.group("beam", "NXbeam");
    entry.dataset("data", H5T_NATIVE_FLOAT, {3, 2, 4, 6}, values.data());
    entry.dataset("mask", H5T_NATIVE_INT, {3, 2, 4, 6}, mask.data());
    beam.dataset("energy", H5T_NATIVE_DOUBLE, {3}, std::array{12398.42, 12410.0, 12390.0}.data());
    beam.field("clen", length);
    return folder / name;
  }

  TempFolder folder;
};

TEST_F(CrystfelFiles, AGeomPlacesItsPanelsHoweverItIsTyped) {
  const fs::path data = write_cxi("run.cxi");
  std::string odd = "\xef\xbb\xbf";
  for (const char c : std::string(kTwoPanels)) {
    odd += c == '\n' ? " \r\n" : (c == ' ' ? "\t" : std::string(1, c));
  }
  odd.replace(odd.find("a/corner_x"), 10, "A/CORNER_X");
  for (const std::string& text : {std::string(kTwoPanels), odd}) {
    const Experiment e = headers({data}, text).at(0).experiment;
    EXPECT_NEAR(e.beam.wavelength, 1, 1e-6);
    ASSERT_EQ(e.detector.panels.size(), 2);
    // CrystFEL's z runs along the beam and its y upwards, so imgCIF's x is the opposite of its own.
    const Panel &a = e.detector.panels[0], &b = e.detector.panels[1];
    EXPECT_LT((a.position({0.1, 0.2}) - Vec3{-1.1, -2.2, -102}).length(), 1e-9);
    EXPECT_LT((b.position({0.1, 0.2}) - Vec3{2.8, 0.65, -102}).length(), 1e-9);
    EXPECT_EQ(b.frame_y, 4);
    ASSERT_EQ(b.masked.size(), 1);
    EXPECT_TRUE(b.masked[0].contains(5, 3) && !b.masked[0].contains(3, 3));
  }
}

TEST_F(CrystfelFiles, EventsKeepTheirNegativeNoiseMasksAndWavelengths) {
  const SweepHeader header = headers({write_cxi("run.cxi")}, kTwoPanels).at(0);
  const Panel& panel = header.experiment.detector.panels[0];
  ASSERT_EQ(header.stills->count(), 3);
  const auto photons = [&](int number, size_t at) {
    const double value = pixels_of(*header.stills, number)[at];
    return value > panel.trusted_max ? -99 : (value - panel.pedestal) / panel.gain;
  };
  EXPECT_EQ(photons(1, 0), -10 / 8.0);
  EXPECT_EQ(photons(3, 31), (96 + 31 - 10) / 8.0);
  EXPECT_EQ(photons(2, 1), -99);
  EXPECT_EQ(photons(2, 26), -99);
  EXPECT_EQ(photons(1, 26), 2);
  EXPECT_NEAR(header.stills->wavelength(2).value_or(0), 12398.42 / 12410, 1e-6);
  EXPECT_EQ(header.stills->name(3).event, "//2");
}

TEST_F(CrystfelFiles, AListPicksEventsAndABadFileIsOneUnreadableFrame) {
  write_cxi("run 1.cxi");
  write_cxi("far.cxi", 150);
  write("cut.cxi", "\x89HDF\r\n\x1a\n");
  const auto all = headers(
      {write("events.lst", "run 1.cxi //2\r\n\nrun 1.cxi\t//0\nfar.cxi\ncut.cxi\n")}, kTwoPanels);
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].stills->count(), 2);
  EXPECT_EQ(all[0].stills->name(1).event, "//2");
  EXPECT_NEAR(all[1].experiment.detector.panels[0].distance(), 152, 1e-9);
  ASSERT_EQ(all[1].stills->count(), 4);
  EXPECT_FAULT(pixels_of(*all[1].stills, 4), FrameFault, "cut.cxi");
  EXPECT_FAULT(read_headers({folder / "events.lst"}), InputError, "--geometry");
}

TEST_F(CrystfelFiles, EventsMayBeGroups) {
  {
    const auto lock = hdf5_lock();
    const Hdf5Writer file(folder / "tags.h5");
    for (const int tag : {7, 9}) {
      file.group(fmt::format("tag-{}", tag), "NXdata")
          .dataset("data", H5T_NATIVE_INT, {2, 3}, std::vector(6, tag).data());
    }
    file.group("notes", "NXnote");
  }
  const SweepHeader header =
      headers({folder / "tags.h5"},
              "wavelength = 1.3 A\nclen = 80 mm\nres = 5000\ndata = /%/data\np/min_fs = "
              "0\np/max_fs = 2\n"
              "p/min_ss = 0\np/max_ss = 1\np/fs = x\np/ss = y\np/corner_x = 1\np/corner_y = 1\n")
          .at(0);
  ASSERT_EQ(header.stills->count(), 2);
  EXPECT_EQ(header.stills->name(2).event, "tag-9//");
  EXPECT_EQ(pixels_of(*header.stills, 2), std::vector<uint32_t>(6, 9));
}

TEST_F(CrystfelFiles, AFaultyGeomIsNamedWithItsLineOrPanel) {
  const auto with = [&](const std::string& line) {
    return headers({write_cxi("run.cxi")}, kTwoPanels + line);
  };
  EXPECT_FAULT(with("a/fs = 1.0w\n"), InputError, "line 34: fs is not a direction");
  EXPECT_FAULT(with("a/corner_x 3\n"), InputError, "line 34");
  EXPECT_FAULT(with("a/clen = 3 feet\n"), InputError, "cannot be in 'feet'");
  EXPECT_FAULT(with("c/corner_x = 3\n"), InputError, "the panel c needs corner_x and corner_y");
  EXPECT_FAULT(with("bad2/panel = z\n"), InputError, "no panel");
  EXPECT_FAULT(with("a/data = /entry/absent\n"), InputError, "/entry/absent");
}

}  // namespace
}  // namespace harker::test
