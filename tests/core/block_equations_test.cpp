#include "harker/core/block_equations.h"

#include <gtest/gtest.h>

#include "harker/core/random.h"

namespace harker::test {
namespace {

TEST(BlockEquations, GiveTheSolutionOfTheFullMatrix) {
  const std::vector firsts{0, 2, 5, 6, 10};
  NormalEquations full(firsts.back());
  std::vector<BlockEquations> halves(2, BlockEquations(firsts));
  Random random(1);
  for (int set = 0; set < 40; ++set) {
    const auto add = [&](std::span<const Term> row, double target, double weight) {
      full.add(row, target, weight);
      halves[set % 2].add(row, target, weight);
    };
    // Each block measures the set once, and their common mean is eliminated.
    std::vector<Term> all;
    for (size_t block = 0; block + 1 < firsts.size(); ++block) {
      for (int i = firsts[block]; i < firsts[block + 1]; ++i) all.push_back({i, random.normal()});
      add(std::span(all).subspan(firsts[block]), random.normal(), 1);
    }
    add(all, random.normal(), -0.25);
  }
  halves[0] += halves[1];
  const auto expected = full.solve().value_or(std::vector<double>());
  const auto found = halves[0].solve().value_or(std::vector<double>());
  ASSERT_EQ(found.size(), 10);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected.at(i), 1e-4);
}

}  // namespace
}  // namespace harker::test
