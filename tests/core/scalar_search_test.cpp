#include "harker/core/scalar_search.h"

#include <gtest/gtest.h>

#include <cmath>

namespace harker {
namespace {

TEST(Bisect, HalvesTheBracketAboutARoot) {
  const Bracket root = bisect({0, 2}, 30, [](double x) { return x * x > 2; });
  EXPECT_LT(root.low, std::numbers::sqrt2);
  EXPECT_GT(root.high, std::numbers::sqrt2);
  EXPECT_EQ(root.high - root.low, 0x1p-29);
}

TEST(Bisect, GoesToAnEndIfThePredicateNeverTurns) {
  EXPECT_EQ(bisect({0, 1}, 10, [](double) { return true; }).middle(), 0x1p-11);
  EXPECT_EQ(bisect({0, 1}, 10, [](double) { return false; }).middle(), 1 - 0x1p-11);
}

// The minimum of x ln x is at 1 / e.
TEST(GoldenSection, ShrinksByTheGoldenRatioWithEachEvaluation) {
  for (const int steps : {5, 11, 25}) {
    int evaluations = 0;
    const auto [best, value] = golden_section({0, 1}, steps, [&](double x) {
      ++evaluations;
      return x * std::log(x);
    });
    EXPECT_NEAR(best, 1 / std::numbers::e, std::pow(std::numbers::phi, -steps - 1));
    EXPECT_EQ(value, best * std::log(best));
    EXPECT_EQ(evaluations, steps + 1);
  }
}

TEST(GoldenSection, GoesToAnEndIfTheFunctionIsMonotonic) {
  EXPECT_NEAR(golden_section({2, 3}, 20, [](double x) { return x; }).first, 2, 1e-4);
  EXPECT_NEAR(golden_section({2, 3}, 20, [](double x) { return -x; }).first, 3, 1e-4);
}

}  // namespace
}  // namespace harker
