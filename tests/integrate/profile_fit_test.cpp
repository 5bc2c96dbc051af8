#include "harker/integrate/profile_fit.h"

#include <gtest/gtest.h>

#include "harker/core/scalar_search.h"

namespace harker::test {
namespace {

TEST(ProfileFit, FindsTheMaximumOfPoissonsLikelihood) {
  constexpr double kLevel = 3;
  constexpr std::array kProfile{0.05, 0.2, 0.45, 0.25, 0.05};
  constexpr std::array kCounts{9.0, 14.0, 47.0, 20.0, 4.0};
  const auto [best, unused] = golden_section({0, 200}, 35, [&](double intensity) {
    double minus_log = 0;
    for (size_t i = 0; i < kProfile.size(); ++i) {
      const double mean = kLevel + intensity * kProfile[i];
      minus_log += mean - kCounts[i] * std::log(mean);
    }
    return minus_log;
  });
  const auto fit = fit_profile<double>(0, {kLevel}, {.max_cycles = 8}, [&](double intensity) {
    WeightedSums<double> sums;
    for (size_t i = 0; i < kProfile.size(); ++i) {
      const double w = kProfile[i] / (kLevel + intensity * kProfile[i]);
      sums = {sums.counts + w * kCounts[i], sums.profile + w * kProfile[i], sums.weights + w,
              sums.weights + w};
    }
    return sums;
  });
  EXPECT_NEAR(fit.value, best, 1e-3);
  // No estimate beats counting with no background, and this one beats summation.
  EXPECT_GT(fit.variance, best);
  EXPECT_LT(fit.variance, best + 5 * kLevel);
}

}  // namespace
}  // namespace harker::test
