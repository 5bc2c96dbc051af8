#include <gtest/gtest.h>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/reflections/vector_list.h"
#include "support/files.h"

namespace harker::test {
namespace {

TEST(VectorList, NamesItsFaultyLine) {
  const TempFolder folder;
  const auto read = [&](const char* text) {
    write_whole(folder / "v.txt", text);
    return read_vector_list(folder / "v.txt");
  };
  const VectorList list =
      read("\xef\xbb\xbf# cell\r\n10 0 0\t0 20 0 0 0 30\r\n\r\n0.1, -0.2, 3e-2\r\n");
  EXPECT_EQ(list.cell.b, 20);
  ASSERT_EQ(list.points.size(), 1);
  EXPECT_EQ(list.points[0].z, 0.03);
  EXPECT_FAULT(read("10 0 0 0 20 0 0 0 30\n1 2\n"), InputError, "line 2");
  EXPECT_FAULT(read("10 0 0 20 0 0 0 0 30\n"), InputError, "three edges");
}

}  // namespace
}  // namespace harker::test
