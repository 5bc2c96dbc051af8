#include <gtest/gtest.h>

#include "harker/formats/images/cbf.h"
#include "harker/formats/import/mask_file.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(MaskFile, AnImageAndADialsPickleGiveTheSameRectangles) {
  const TempFolder folder;
  Experiment experiment = make_experiment();
  experiment.detector.panels[0].width = 8;
  experiment.detector.panels[0].height = 6;
  const PaintedFrames mask(8, 6, [](int, int x, int y, Random&) {
    return (x >= 2 && x < 5 && y < 3) || (x == 7 && y == 5) ? 9 : 0;
  });
  Frame frame;
  mask.read(1, frame);
  write_minicbf(folder / "mask.cbf", experiment, 1, frame);
  // The count of 48 is itself the character '0'.
  std::string pickle = "\x80\x04 scitbx_array_family_flex_ext bool K1 \x02\x30";
  for (size_t at = 0; at < frame.size(); ++at) pickle += frame[at] == 0 ? '1' : '0';
  write_whole(folder / "pixels.mask", pickle + "\x94.");
  for (const char* name : {"mask.cbf", "pixels.mask"}) {
    Detector detector = experiment.detector;
    apply_mask_file(folder / name, detector);
    std::vector<int> edges;
    for (const Rectangle& r : detector.panels[0].masked) {
      edges.insert(edges.end(), {r.x0, r.y0, r.x1, r.y1});
    }
    EXPECT_EQ(edges, (std::vector{2, 0, 5, 3, 7, 5, 8, 6})) << name;
    detector.panels[0].width = 9;
    EXPECT_FAULT(apply_mask_file(folder / name, detector), InputError, "9 x 6");
  }
}

}  // namespace
}  // namespace harker::test
