#include "harker/integrate/joint_system.h"

#include <gtest/gtest.h>

#include "harker/core/random.h"

namespace harker::test {
namespace {

TEST(JointSystem, SolvesALongChainAndKnowsWhatCannotBeSeparated) {
  constexpr uint32_t kCount = 200;
  constexpr float kNear = 0.35F;
  Random random(1);
  std::vector<double> truth(kCount + 2);
  for (double& intensity : truth) intensity = 100 * random.exponential();
  JointSystem system{std::vector<double>(truth.size(), 1), truth};
  const auto couple = [&](uint32_t a, uint32_t b, float value) {
    for (const auto& [row, column] : {std::pair(a, b), std::pair(b, a)}) {
      // In two parts, as two frames would give it.
      system.couplings.insert(system.couplings.end(), 2, {row, column, value / 2});
      system.right[row] += value * truth[column];
    }
  };
  for (uint32_t i = 1; i < kCount; ++i) couple(i - 1, i, kNear);
  couple(kCount, kCount + 1, 1);

  const std::vector<JointSystem::Solution> found = system.solve();
  for (uint32_t i = 0; i < kCount; ++i) EXPECT_NEAR(found[i].intensity, truth[i], 0.3) << i;
  // The diagonal of an endless chain's inverse is 1 / sqrt(1 - 4 r^2). Each reflection is solved
  // for with its two neighbours only, which gives a little less.
  EXPECT_NEAR(found[100].inflation, 1 / std::sqrt(1 - 4 * square(kNear)), 0.1);
  EXPECT_GT(found[kCount].inflation, 100);
  EXPECT_EQ(found[kCount].closest, kCount + 1);
  EXPECT_NEAR(found[kCount].intensity + found[kCount + 1].intensity,
              truth[kCount] + truth[kCount + 1], 0.01);
}

}  // namespace
}  // namespace harker::test
