#include <gtest/gtest.h>
#include <zlib.h>

#include "harker/core/error.h"
#include "harker/formats/hdf5/mask.h"
#include "harker/formats/hdf5/stack.h"
#include "harker/formats/hdf5/writer.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(Hdf5Mask, AMaskIsTheSameInAnyChunksAndType) {
  const TempFolder folder;
  const auto lock = hdf5_lock();
  Random random(1);
  Bytes flags(size_t{37} * 50);
  for (uint8_t& flag : flags) flag = random.uniform() < 0.3 ? random.bits() : 0;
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

TEST(Hdf5Stack, DetectorWrittenChunksDecodeAsWithH5py) {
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
