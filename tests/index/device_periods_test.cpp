// The FFT indexers' searches on a device.
#include <gtest/gtest.h>

#include "harker/device/accelerator.h"
#include "harker/index/fft_search.h"
#include "harker/index/fft_transforms.h"
#include "support/devices.h"
#include "support/models.h"

namespace harker::test {
namespace {

std::vector<Vec3> sorted_sweep_vectors() {
  const Experiment experiment = make_experiment({{21, 26, 33, 80, 95, 100}, "P1", 2.5, 1, 60, 1});
  std::vector<Vec3> points;
  for (const Spot& spot : make_spots(experiment, 0.25)) {
    points.push_back(experiment.reciprocal_vector(0, spot.centroid, spot.z));
  }
  std::ranges::sort(points, {}, &Vec3::length);
  return points;
}

// The transforms' inputs are the same, and their rounding moves a power by a few parts in a
// million, and so a peak by under 1e-4 of a grid step. Near-equal peaks may change places.
TEST(DeviceSearch, FindsTheCpusPeriods) {
  const std::vector<Vec3> points = sorted_sweep_vectors();
  for_each_device([&](const Device& device) {
    Accelerator accelerator(device);
    for (const auto search : {periods_by_3d_fft, periods_by_1d_fft}) {
      const std::vector<Vec3> expected = search(points, 40, nullptr);
      const std::vector<Vec3> found = search(points, 40, &accelerator);
      ASSERT_GT(expected.size(), 12);
      ASSERT_EQ(found.size(), expected.size());
      for (size_t i = 0; i < 12; ++i) EXPECT_LT((found[i] - expected[i]).length(), 1e-4) << i;
      EXPECT_TRUE(std::ranges::equal(found, search(points, 40, &accelerator),
                                     [](Vec3 a, Vec3 b) { return (a - b).length() == 0; }));
    }
    for (const char* kernel : {"mark_cells", "find_peaks", "project_points", "find_periods"}) {
      EXPECT_GE(launches(device, kernel), 2) << kernel;
    }
  });
}

TEST(DeviceSearch, AnOverflowOfPeaksLosesNone) {
  CubeProblem cube{96, {}, 100};
  Random random(5);
  for (uint32_t cell = 0; cell < 96 * 96 * 96; ++cell) {
    if (random.uniform() < 2e-5) cube.cells.push_back(cell);
  }
  const std::vector<FftPeak> expected = peaks_on_cpu(cube);
  ASSERT_GT(expected.size(), 10);
  for_each_device([&](const Device& device) {
    EXPECT_TRUE(
        std::ranges::equal(peaks_on_device(device, cube, 2), expected, [](FftPeak a, FftPeak b) {
          return a.x == b.x && a.y == b.y && a.z == b.z && std::abs(a.height / b.height - 1) < 1e-5;
        }));
    EXPECT_EQ(launches(device, "find_peaks"), 2);
  });
}

}  // namespace
}  // namespace harker::test
