#include "harker/core/gauss_newton.h"

#include <gtest/gtest.h>

#include <functional>

#include "harker/core/least_squares.h"

namespace harker {
namespace {

// Rosenbrock's valley as two residuals, 10 (y - x^2) and 1 - x, with its minimum at (1, 1).
struct Valley {
  double x = -1.2, y = 1;
  double cost = 100 * (y - x * x) * (y - x * x) + (1 - x) * (1 - x);

  NormalEquations equations() const {
    NormalEquations sum(2);
    sum.add(std::array{-20 * x, 10.0}, -10 * (y - x * x), 1);
    sum.add(std::array{-1.0, 0.0}, -(1 - x), 1);
    return sum;
  }
  Valley shifted(const std::vector<double>& shifts) const { return {x + shifts[0], y + shifts[1]}; }
};

TEST(LevenbergMarquardt, FollowsRosenbrocksValleyAndNeverClimbs) {
  Valley valley;
  double last = HUGE_VAL;
  const auto linearise = [&](const Valley& here) {
    EXPECT_LT(here.cost, std::exchange(last, here.cost));
    return here.equations();
  };
  const auto shifted = std::mem_fn(&Valley::shifted);
  EXPECT_FALSE(levenberg_marquardt(valley, {2, 1e-9}, linearise, shifted));
  EXPECT_TRUE(levenberg_marquardt(valley, {500, 1e-9}, linearise, shifted));
  EXPECT_NEAR(valley.x, 1, 1e-8);
  EXPECT_NEAR(valley.y, 1, 1e-8);
}

// Newton's method for atan(x) = 0 diverges from any |x| above 1.4.
TEST(LevenbergMarquardt, HalvesAStepThatOvershoots) {
  struct Root {
    double x, cost = std::atan(x) * std::atan(x);
  } root{3};
  const auto linearise = [](const Root& here) {
    NormalEquations sum(1);
    sum.add(std::array{1 / (1 + here.x * here.x)}, -std::atan(here.x), 1);
    return sum;
  };
  const auto shifted = [](const Root& here, const auto& shifts) {
    return Root{here.x + shifts[0]};
  };
  EXPECT_TRUE(levenberg_marquardt(root, {20, 1e-6, kHalvedSteps}, linearise, shifted));
  EXPECT_NEAR(root.x, 0, 1e-10);
}

TEST(GaussNewton, TakesEveryStepAndStopsAtASingularMatrix) {
  Valley valley;
  const auto apply = [&](const std::vector<double>& shifts) {
    valley = valley.shifted(shifts);
    return std::hypot(shifts[0], shifts[1]) < 1e-9;
  };
  EXPECT_TRUE(gauss_newton(5, 0, [&] { return valley.equations(); }, apply));
  EXPECT_NEAR(valley.y, 1, 1e-9);
  NormalEquations singular(2);
  singular.add(std::array{1.0, 1.0}, 1, 1);
  EXPECT_FALSE(gauss_newton(5, 0, [&] { return singular; }, apply));
}

TEST(GaussNewton, LimitsShiftsWithoutTurningThem) {
  const auto limit_of = [](size_t i) { return i == 0 ? 1.0 : 2.0; };
  EXPECT_EQ(limit_shifts(std::array{2.0, -8.0}, limit_of), (std::array{0.5, -2.0}));
  EXPECT_EQ(limit_shifts(std::array{0.5, -1.0}, limit_of), (std::array{0.5, -1.0}));
}

}  // namespace
}  // namespace harker
