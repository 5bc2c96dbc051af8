#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/still_sets.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(Smv, FramesAreReadInEitherByteOrderAndGapsAreNoFrames) {
  const TempFolder folder;
  for (const int number : {2, 3, 7}) {
    std::string content = fmt::format(
        "{{\nHEADER_BYTES=  512;\nBYTE_ORDER={}_endian;\nTYPE=unsigned_short;\nSIZE1=3;\nSIZE2=2;\n"
        "PIXEL_SIZE=0.1;\nDISTANCE=90;\nWAVELENGTH=0.9;\nBEAM_CENTER_X=0.1;\nBEAM_CENTER_Y=0.25;\n"
        "OSC_START={};\nOSC_RANGE=0;\nIMAGE_PEDESTAL=40;\n}}",
        number == 3 ? "big" : "little", number);
    content.resize(512, ' ');
    for (int at = 0; at < 6; ++at) content += {static_cast<char>(at), static_cast<char>(number)};
    write_whole(folder / fmt::format("x_{:03}.img", number),
                content.substr(0, number == 7 ? 520 : 524));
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

}  // namespace
}  // namespace harker::test
