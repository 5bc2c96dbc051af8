#include <gtest/gtest.h>

#include "harker/formats/batches/batch_file.h"
#include "support/files.h"

namespace harker::test {
namespace {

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
  if (version > 1) put(one, 0xabcdU, uint64_t{99});
  put(checksum_of(bytes));
  return bytes;
}

TEST(BatchFile, Version1IsReadWholeAndDamageIsSeen) {
  Bytes bytes = batch_of_version(1);
  EXPECT_EQ(batch_fingerprint("b", bytes), 77);
  const IntegratedStills integrated = decode_batch(bytes);
  EXPECT_EQ(integrated.frames, 200);
  EXPECT_EQ(integrated.hits.at(0).spots.at(0).intensity, 300);
  EXPECT_EQ(integrated.crystals.at(0).basis.rows[1].y, 0.2);
  EXPECT_EQ(integrated.crystals[0].observations.at(0).hkl(), (Miller{1, -2, 3}));
  EXPECT_EQ(integrated.crystals[0].observations[0].counts, 60);
  EXPECT_EQ(integrated.faults.at(0), "?");
  EXPECT_TRUE(integrated.frame_marks.empty());
  bytes[40] ^= 1;
  EXPECT_FALSE(batch_fingerprint("b", bytes));
  EXPECT_FALSE(batch_fingerprint("b", std::span(bytes).first(10)));
  EXPECT_FAULT(batch_fingerprint("b", batch_of_version(3)), InputError, "later version");
}

TEST(BatchFile, Version2AddsTheMarks) {
  const Bytes bytes = batch_of_version(2);
  const IntegratedStills integrated = decode_batch(bytes);
  EXPECT_EQ(std::pair(integrated.frame_marks.at(0), integrated.file_mark),
            std::pair(0xabcdU, uint64_t{99}));
  EXPECT_EQ(encode_batch(integrated, 77), bytes);
}

}  // namespace
}  // namespace harker::test
