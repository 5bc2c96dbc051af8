#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/batches/batch_file.h"
#include "harker/formats/crystfel/event_frames.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/formats/hdf5/hdf5_writer.h"
#include "harker/formats/import/images.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/import/still_sets.h"
#include "harker/formats/reflections/vector_list.h"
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

class StillFiles : public testing::Test {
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

TEST_F(StillFiles, AGeomPlacesItsPanelsHoweverItIsTyped) {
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

TEST_F(StillFiles, EventsKeepTheirNegativeNoiseMasksAndWavelengths) {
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

TEST_F(StillFiles, AListPicksEventsAndABadFileIsOneUnreadableFrame) {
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

TEST_F(StillFiles, EventsMayBeGroups) {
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

TEST_F(StillFiles, AFaultyGeomIsNamedWithItsLineOrPanel) {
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

TEST_F(StillFiles, SmvFramesAreReadInEitherByteOrderAndGapsAreNoFrames) {
  for (const int number : {2, 3, 7}) {
    std::string content = fmt::format(
        "{{\nHEADER_BYTES=  512;\nBYTE_ORDER={}_endian;\nTYPE=unsigned_short;\nSIZE1=3;\nSIZE2=2;\n"
        "PIXEL_SIZE=0.1;\nDISTANCE=90;\nWAVELENGTH=0.9;\nBEAM_CENTER_X=0.1;\nBEAM_CENTER_Y=0.25;\n"
        "OSC_START={};\nOSC_RANGE=0;\nIMAGE_PEDESTAL=40;\n}}",
        number == 3 ? "big" : "little", number);
    content.resize(512, ' ');
    for (int at = 0; at < 6; ++at) content += {static_cast<char>(at), static_cast<char>(number)};
    write(fmt::format("x_{:03}.img", number), content.substr(0, number == 7 ? 520 : 524));
  }
  const auto all = read_headers({folder.path()});
  ASSERT_EQ(all.size(), 1);
  const StillSet set = join_stills({{all[0].experiment}}).at(0);
  EXPECT_NEAR(set.experiment.beam_centre().value_or(Pixels()).x, 2.5, 1e-9);
  EXPECT_EQ(set.experiment.detector.panels[0].pedestal, 40);
  ASSERT_EQ(set.source->count(), 3);
  EXPECT_EQ(pixels_of(*set.source, 1)[5], 0x205);
  EXPECT_EQ(pixels_of(*set.source, 2)[5], 0x503);
  EXPECT_FAULT(pixels_of(*set.source, 3), FrameFault, "x_007.img: its image is cut short");
}

TEST_F(StillFiles, AStackTooLongToIndexIsReadChunkByChunk) {
  Experiment e = make_experiment({.frames = 5001, .width = 0});
  e.detector.panels[0].width = e.detector.panels[0].height = 8;
  write_nxmx(folder / "long_master.h5", e,
             PaintedFrames(8, 8, [](int number, int x, int, Random&) { return number + x; }));
  const auto frames = open_nxmx_frames(folder / "long_master.h5");
  EXPECT_EQ(pixels_of(*frames, 1)[3], 4);
  EXPECT_EQ(pixels_of(*frames, 5001)[7], 5008);
}

TEST_F(StillFiles, VectorListsNameTheirFaultyLine) {
  const VectorList list = read_vector_list(
      write("v.txt", "\xef\xbb\xbf# cell\r\n10 0 0\t0 20 0 0 0 30\r\n\r\n0.1, -0.2, 3e-2\r\n"));
  EXPECT_EQ(list.cell.b, 20);
  ASSERT_EQ(list.points.size(), 1);
  EXPECT_EQ(list.points[0].z, 0.03);
  EXPECT_FAULT(read_vector_list(write("v.txt", "10 0 0 0 20 0 0 0 30\n1 2\n")), InputError,
               "line 2");
  EXPECT_FAULT(read_vector_list(write("v.txt", "10 0 0 20 0 0 0 0 30\n")), InputError,
               "three edges");
}

// Laid out here from docs/stills.md, so that a change to the format shows.
Bytes batch_of_version(uint32_t version) {
  Bytes bytes{'H', 'A', 'R', 'K', 'E', 'R', 'S', 'T'};
  const auto put = [&](const auto&... values) {
    (std::copy_n(reinterpret_cast<const uint8_t*>(&values), sizeof(values),
                 std::back_inserter(bytes)),
     ...);
  };
  const uint64_t one = 1;
  put(version, uint64_t{77}, uint64_t{200});
  put(one, 0, 12, 0.98, one, 0, 1.5F, 2.5F, 300.0F, one, 'k');
  put(one, 0, 12, std::array{0.0, 0.0, -1.0},
      std::array{0.1, 0.0, 0.0, 0.0, 0.2, 0.0, 0.0, 0.0, 0.3});
  put(1e-4, 2e-3, 0.0, 45, 0.3, one, std::array<int16_t, 4>{1, -2, 3, 0},
      std::array{4.F, 5.F, 60.F, 7.F, 0.5F, 1.1F});
  put(one, one, one, '?');
  put(checksum_of(bytes));
  return bytes;
}

TEST(BatchFile, Version1IsReadWholeAndDamageIsSeen) {
  Bytes bytes = batch_of_version(1);
  EXPECT_EQ(origin_of("b", bytes), 77);
  const Harvest harvest = decode_harvest(bytes);
  EXPECT_EQ(harvest.frames, 200);
  EXPECT_EQ(harvest.hits.at(0).spots.at(0).intensity, 300);
  EXPECT_EQ(harvest.crystals.at(0).basis.rows[1].y, 0.2);
  EXPECT_EQ(harvest.crystals[0].observations.at(0).hkl(), (Miller{1, -2, 3}));
  EXPECT_EQ(harvest.crystals[0].observations[0].counts, 60);
  EXPECT_EQ(harvest.faults.at(0), "?");
  EXPECT_EQ(encode_harvest(harvest, 77), bytes);
  bytes[40] ^= 1;
  EXPECT_FALSE(origin_of("b", bytes));
  EXPECT_FALSE(origin_of("b", std::span(bytes).first(10)));
  EXPECT_FAULT(origin_of("b", batch_of_version(2)), InputError, "later version");
}

}  // namespace
}  // namespace harker::test
