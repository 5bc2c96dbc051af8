#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/images/cbf.h"
#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Differences of every width, and a gap's marker.
PaintedFrames rough_frames() {
  return {37, 21,
          [](int, int x, int, Random& random) {
            return x == 5 ? UINT32_MAX
                          : static_cast<uint32_t>(
                                random.uniform() < 0.1 ? std::exp(random.uniform(0, 21.4)) : 3);
          },
          true};
}

void write_cbfs(const fs::path& folder, const std::vector<int>& numbers,
                const Experiment& experiment = make_experiment()) {
  for (const int number : numbers) {
    Frame frame;
    rough_frames().read(number, frame);
    write_minicbf(folder / fmt::format("x_1_{:04}.cbf", number), experiment, number, frame);
  }
}

TEST(Cbf, AFolderATemplateAndAListAreOneSweepHoweverCompressed) {
  const TempFolder folder;
  write_cbfs(folder.path(), {3, 4, 5, 7});
  for (const auto& inputs :
       std::vector<std::vector<fs::path>>{{folder.path()},
                                          {folder / "x_1_####.cbf"},
                                          {folder / "x_1_0007.cbf", folder / "x_1_0003.cbf",
                                           folder / "x_1_0004.cbf", folder / "x_1_0005.cbf"}}) {
    std::vector<SweepHeader> headers = read_headers(inputs);
    ASSERT_EQ(headers.size(), 1);
    Experiment& e = headers[0].experiment;
    EXPECT_EQ(std::pair(e.scan.frames.first, e.scan.frames.last), std::pair(3, 7));
    EXPECT_NEAR(degrees(e.scan.start), -9, 1e-9);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).y, 488.1, 1e-6);
    EXPECT_EQ(e.detector.panels[0].material, "Si");
    EXPECT_EQ(pixels_of(*open_frames(e), 7), pixels_of(rough_frames(), 7));
    EXPECT_FAULT(pixels_of(*open_frames(e), 6), FrameFault, "x_1_0006.cbf");
  }
  gzip_file(folder / "x_1_0003.cbf");
  bzip2_file(folder / "x_1_0004.cbf");
  for (const fs::path& input : {folder / "x_1_####.cbf", folder.path()}) {
    std::vector<SweepHeader> headers = read_headers({input});
    ASSERT_EQ(headers.size(), 1);
    const auto source = open_frames(headers[0].experiment);
    for (const int number : {3, 4, 4, 5}) {
      EXPECT_EQ(pixels_of(*source, number), pixels_of(rough_frames(), number));
    }
  }
}

TEST(Cbf, FramesThatWereNotNamedAreExcluded) {
  const TempFolder folder;
  write_cbfs(folder.path(), {1, 2, 3});
  const Scan scan =
      read_headers({folder / "x_1_0001.cbf", folder / "x_1_0003.cbf"}).at(0).experiment.scan;
  EXPECT_TRUE(scan.is_excluded(2));
  EXPECT_FALSE(scan.is_excluded(3));
}

TEST(Cbf, ScreeningImagesAreSeparateWedges) {
  const TempFolder folder;
  Experiment experiment = make_experiment();
  for (const int number : {1, 2, 3}) {
    experiment.scan = {{number, number}, radians(45 * number), radians(1)};
    write_cbfs(folder.path(), {number}, experiment);
  }
  const auto headers = read_headers({folder.path()});
  ASSERT_EQ(headers.size(), 3);
  EXPECT_NEAR(degrees(headers[2].experiment.scan.start), 135, 1e-9);
  EXPECT_EQ(headers[1].experiment.scan.frames.count(), 1);
}

TEST(Cbf, ACutFrameIsUnreadableAndTheRestServe) {
  const TempFolder folder;
  write_cbfs(folder.path(), {1, 2, 3});
  const std::string whole = contents(folder / "x_1_0001.cbf");
  for (size_t size = 0; size < whole.size() - 50; size += 37) {
    write_whole(folder / "x_1_0001.cbf", whole.substr(0, size));
    Experiment experiment = read_headers({folder.path()}).at(0).experiment;
    EXPECT_NEAR(degrees(experiment.scan.start), -10, 1e-9);
    EXPECT_FAULT(pixels_of(*open_frames(experiment), 1), FrameFault, "x_1_0001.cbf");
  }
}

TEST(Cbf, TheFrameNumberNeedNotComeLastNorHaveOneWidth) {
  const TempFolder folder;
  write_cbfs(folder.path(), {8, 9, 10, 11});
  for (const int n : {8, 9, 10, 11}) {
    fs::rename(folder / fmt::format("x_1_{:04}.cbf", n), folder / fmt::format("x2_{}_8keV.cbf", n));
  }
  std::vector<SweepHeader> headers = read_headers({folder.path(), folder / "x2_9_8keV.cbf"});
  ASSERT_EQ(headers.size(), 1);
  EXPECT_EQ(headers[0].experiment.scan.frames.count(), 4);
  EXPECT_EQ(pixels_of(*open_frames(headers[0].experiment), 10), pixels_of(rough_frames(), 10));
}

TEST(Cbf, AChangeOfWavelengthOrDistanceStartsASweep) {
  const TempFolder folder;
  Experiment experiment = make_experiment();
  write_cbfs(folder.path(), {1, 2, 7, 8}, experiment);
  experiment.beam.wavelength = 1.2;
  write_cbfs(folder.path(), {3, 4}, experiment);
  experiment.detector.panels[0].origin.z -= 5;
  write_cbfs(folder.path(), {5, 6}, experiment);
  const auto headers = read_headers({folder.path()});
  ASSERT_EQ(headers.size(), 4);
  EXPECT_EQ(headers[1].experiment.beam.wavelength, 1.2);
  EXPECT_NEAR(headers[2].experiment.distance() - headers[1].experiment.distance(), 5, 0.01);
}

}  // namespace
}  // namespace harker::test
