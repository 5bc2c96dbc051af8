#include <gtest/gtest.h>

#include "harker/core/error.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/line_reader.h"
#include "support/files.h"

namespace harker::test {
namespace {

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

TEST(Files, StreamsThatFollowOneAnotherAreOneFile) {
  const TempFolder folder;
  for (const auto compress : {gzip_file, bzip2_file}) {
    std::string streams;
    for (const char* piece : {"one\ntw", "o\n"}) {
      write_whole(folder / "a", piece);
      streams += contents(compress(folder / "a"));
    }
    write_whole(folder / "joined", streams);
    EXPECT_EQ(read_text(folder / "joined"), "one\ntwo\n");
    LineReader lines(folder / "joined");
    ASSERT_TRUE(lines.next() && lines.next());
    EXPECT_EQ(lines.line(), "two");
    EXPECT_FALSE(lines.next());
  }
}

TEST(ByteOrder, NumbersAreReadAndWrittenInEitherOrder) {
  Bytes bytes;
  append_big_endian(0x01020304, 3, bytes);
  EXPECT_EQ(bytes, (Bytes{2, 3, 4}));
  EXPECT_EQ(read_big_endian(bytes), 0x020304);
  EXPECT_EQ(number_at<uint16_t>(bytes, 1, true), 0x0304);
  EXPECT_EQ(number_at<uint16_t>(bytes, 1, false), 0x0403);
  EXPECT_EQ(number_at<uint16_t>(bytes, 2), 0);
}

}  // namespace
}  // namespace harker::test
