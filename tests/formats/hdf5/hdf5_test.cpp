#include <fmt/core.h>
#include <gtest/gtest.h>
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <numeric>

#include "harker/formats/codecs/bitshuffle.h"
#include "harker/formats/hdf5/hdf5_mask.h"
#include "harker/formats/hdf5/hdf5_stack.h"
#include "harker/formats/hdf5/hdf5_writer.h"
#include "harker/formats/import/images.h"
#include "harker/formats/codecs/lz4_block.h"
#include "harker/formats/images/nxmx.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Straight from the definition, one bit at a time.
Bytes planes_of(ByteSpan elements, size_t size) {
  const size_t count = elements.size() / size;
  Bytes planes(elements.size());
  for (size_t n = 0; n < 8 * elements.size(); ++n) {
    const size_t element = n / (8 * size), bit = n % (8 * size);
    planes[bit * count / 8 + element / 8] |= (elements[n / 8] >> n % 8 & 1) << element % 8;
  }
  return planes;
}

Bytes noise(size_t size) {
  Random random(size);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = random.uniform() < 0.3 ? random.bits() : 0;
  return bytes;
}

TEST(Bitshuffle, MatchesTheDefinitionOnEveryInstructionSet) {
  for (const size_t size : {1, 2, 4, 8}) {
    for (const size_t count : {1736, 4096}) {
      // Stretches of large, of small and of very small values go different ways.
      Bytes elements = noise(count * size);
      for (size_t i = 512 * size; i < 1536 * size; ++i) {
        elements[i] &= i % size > 0 ? 0 : (i < 1024 * size ? 255 : 15);
      }
      Bytes planes(elements.size());
      shuffle_bits(elements.data(), count, size, planes.data());
      EXPECT_EQ(planes, planes_of(elements, size));
      for_each_instruction_set([&] {
        Bytes back(elements.size());
        unshuffle_bits(planes.data(), count, size, back.data());
        EXPECT_EQ(back, elements);
      });
    }
  }
}

// Runs of every period, between stretches of noise.
Bytes repetitive(Random& random) {
  Bytes bytes;
  while (bytes.size() < 3000) {
    const size_t period = 1 + random.bits() % 80;
    const uint64_t bits = random.uniform() < 0.3 ? 0 : 255;
    for (size_t i = 0; i < period; ++i) bytes.push_back(random.bits() & bits);
    for (size_t i = random.bits() % 400; i > 0; --i) bytes.push_back(bytes[bytes.size() - period]);
  }
  return bytes;
}

TEST(Lz4, ExpandsWhatTheLibraryDoesAndStaysWithinItsPadding) {
  for_each_instruction_set([] {
    Random random(4);
    for (int trial = 0; trial < 400; ++trial) {
      Bytes plain = repetitive(random), block(8000), out(plain.size() + 2 * kLz4Padding, 7);
      auto* const text = reinterpret_cast<char*>(plain.data());
      auto* const packed = reinterpret_cast<char*>(block.data());
      const int size = static_cast<int>(plain.size()),
                length = LZ4_compress_default(text, packed, size, 7000);
      if (trial % 2 == 1) block[random.bits() % length] ^= 1 << trial / 2 % 8;
      const bool is_read = expand_lz4(std::span(block).first(length), std::span(out).first(size));
      EXPECT_TRUE(is_read || trial % 2 == 1);
      EXPECT_EQ(std::count(out.end() - kLz4Padding, out.end(), 7), kLz4Padding);
      if (is_read && LZ4_decompress_safe(packed, text, length, size) == size) {
        EXPECT_TRUE(std::equal(plain.begin(), plain.end(), out.begin()));
      }
    }
  });
}

// Blocks of 64 bytes and a tail, compressed by the libraries themselves.
Bytes chunk_of(ChunkCodec codec, const Bytes& elements, size_t size) {
  Bytes chunk;
  const auto put = [&](uint64_t value, int bytes) {
    while (bytes-- > 0) chunk.push_back(value >> (8 * bytes));
  };
  put(elements.size(), 8);
  put(64, 4);
  const size_t group = codec == ChunkCodec::lz4 ? 1 : 8 * size;
  ByteSpan rest = elements;
  while (rest.size() >= group) {
    const ByteSpan block = rest.first(std::min<size_t>(64, rest.size() / group * group));
    const Bytes plain =
        codec == ChunkCodec::lz4 ? Bytes(block.begin(), block.end()) : planes_of(block, size);
    std::string packed(200, '\0');
    packed.resize(codec == ChunkCodec::bitshuffle_zstd
                      ? ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1)
                      : LZ4_compress_default(reinterpret_cast<const char*>(plain.data()),
                                             packed.data(), static_cast<int>(plain.size()), 200));
    if (codec == ChunkCodec::lz4 && packed.size() >= plain.size()) packed = as_text(plain);
    put(packed.size(), 4);
    chunk.insert(chunk.end(), packed.begin(), packed.end());
    rest = rest.subspan(block.size());
  }
  chunk.insert(chunk.end(), rest.begin(), rest.end());
  return chunk;
}

TEST(ChunkCodecs, DecodeWholeChunksAndRefuseCutOnes) {
  for (const ChunkCodec codec :
       {ChunkCodec::bitshuffle_lz4, ChunkCodec::bitshuffle_zstd, ChunkCodec::lz4}) {
    for (const size_t size : {1, 2, 4}) {
      const Bytes elements = noise(203 * size);
      const Bytes chunk = chunk_of(codec, elements, size);
      Bytes out(elements.size());
      EXPECT_TRUE(decode_chunk(codec, chunk, size, out));
      EXPECT_EQ(out, elements);
      for (size_t cut = 0; cut < chunk.size(); ++cut) {
        EXPECT_FALSE(decode_chunk(codec, ByteSpan(chunk).first(cut), size, out));
      }
    }
  }
}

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

void expect_missing(const FrameSource& source, int number, const std::string& cause) {
  EXPECT_FAULT(pixels_of(source, number), FrameFault, cause);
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

TEST(Nxmx, MarkersAndNegativeValuesAreUntrusted) {
  Frame frame;
  for (const bool is_signed : {false, true}) {
    const PixelStorage storage{1, is_signed};
    const auto stored = storage.prepare(frame, 3, 1);
    std::ranges::copy(Bytes{7, 254, 255}, stored.begin());
    storage.finish(stored);
    EXPECT_EQ(frame[0], 7);
    EXPECT_GT(std::min(frame[1], frame[2]), trusted_limit<uint16_t>({.trusted_max = 1e9}));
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

TEST(Nxmx, AMaskIsTheSameInAnyChunksAndType) {
  const TempFolder folder;
  const auto lock = hdf5_lock();
  const Bytes flags = noise(size_t{37} * 50);
  using Sides = std::array<hsize_t, 2>;
  for (const hid_t type : {H5T_NATIVE_UINT32, H5T_NATIVE_INT16}) {
    for (const Sides& sides : {Sides{37, 50}, Sides{8, 16}}) {
      const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
      H5Pset_chunk(*creation, 2, sides.data());
      H5Pset_deflate(*creation, 1);
      H5Dwrite(Hdf5Writer(folder / "mask.h5").dataset("m", type, {37, 50}, nullptr, *creation).id(),
               H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, flags.data());
      PixelMask mask(50, 37), other(50, 38);
      const Hdf5Node stored = Hdf5Node(folder / "mask.h5") / "m";
      exclude_flagged(stored, 6, mask);
      for (size_t at = 0; at < flags.size(); ++at) ASSERT_EQ(mask.usable(at), (flags[at] & 6) == 0);
      EXPECT_FAULT(exclude_flagged(stored, 6, other), InputError, "not the size");
    }
  }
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
  expect_missing(*source, 5, "2.h5");
  expect_missing(*source, 9, "never written");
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
  expect_missing(*source, 5, "no data file");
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

TEST(Nxmx, DetectorWrittenChunksDecodeAsWithH5py) {
  // The CRC-32 of each file's first frame as 32-bit values, from h5py with hdf5plugin. The
  // 8-bit markers are widened to 65535.
  for (const auto& [name, checksum] : std::vector<std::pair<std::string, uint32_t>>{
           {"ANSTOtest_303", 0x60f15f4c},
           {"eiger1_testmode10_2datafiles_4images_lz4", 0x62131884},
           {"eiger2_simread7_2datafiles_4images_bslz4_uint32", 0xcffd638e},
           {"eiger2_simread7_2datafiles_4images_bslz4_uint8", 0x69f5bf0a}}) {
    const fs::path path = reference_data("images/nxmx/" + name + "_data_000001.h5");
    SKIP_WITHOUT(path);
    const auto lock = hdf5_lock();
    Frame frame;
    Hdf5Stack(Hdf5Node(path) / "entry/data/data").read(0, frame);
    uLong crc = 0;
    for (size_t at = 0; at < frame.size(); ++at) {
      const uint32_t value = frame[at];
      crc = crc32(crc, reinterpret_cast<const Bytef*>(&value), 4);
    }
    EXPECT_EQ(crc, checksum) << name;
  }
}

}  // namespace
}  // namespace harker::test
