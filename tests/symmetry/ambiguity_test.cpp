#include "harker/symmetry/ambiguity.h"

#include <gtest/gtest.h>

#include <set>

#include "harker/symmetry/indexing_solver.h"
#include "support/models.h"

namespace harker::test {
namespace {

// All four crystals are indexed alike, but crystal 1 disagrees with crystal 0 by chance. That
// misleads it while it has only crystal 0 to go by.
TEST(IndexingSolver, LaterPassesCorrectAChoiceThatWasMadeOnTooLittle) {
  const std::array<std::array<double, 4>, 4> coupling{
      {{0, -1, 3, 3}, {-1, 0, 2, 2}, {3, 2, 0, 2}, {3, 2, 2, 0}}};
  std::array<double, 4> signs{};
  IndexingProblem problem{
      .order = {0, 1, 2, 3},
      .scores =
          [&](size_t n) {
            double sum = 0;
            for (size_t other = 0; other < 4; ++other) sum += coupling[n][other] * signs[other];
            return std::vector{sum, -sum};
          },
      .add = [&](size_t n, size_t indexing) { signs[n] = indexing == 0 ? 1 : -1; }};
  EXPECT_EQ(solve_indexing(problem).indexings, (std::vector<size_t>{0, 1, 0, 0}));
  signs = {};
  problem.remove = [&](size_t n, size_t) { signs[n] = 0; };
  const IndexingChoices choices = solve_indexing(problem);
  EXPECT_EQ(choices.indexings, (std::vector<size_t>{0, 0, 0, 0}));
  EXPECT_EQ(choices.score, 22);
}

TEST(IndexingSolver, UndoesThePlantedIndexingsOfAThousandSparseCrystals) {
  const SpaceGroup truth = group("P3");
  const LaueGroup lattice = group("P622").laue_group();
  Random random(1);
  const auto draw = [&](int count) { return static_cast<int>(random.bits() % count); };
  std::vector<IntMatrix> planted(1000);
  std::vector<std::vector<NormalisedIntensity>> crystals;
  for (IntMatrix& rotation : planted) {
    rotation = lattice.rotations()[draw(lattice.order())];
    std::vector<NormalisedIntensity> own(80);
    for (NormalisedIntensity& t : own) {
      const Miller hkl{draw(21) - 10, draw(21) - 10, draw(10) + 1};
      t = {rotation * hkl, static_cast<float>(wilson_intensity(truth, hkl) + 0.3 * random.normal()),
           3};
    }
    crystals.push_back(standardised(own));
  }
  const IndexingAmbiguity ambiguity(lattice, crystals);
  const std::vector<IntMatrix> found = ambiguity.resolve(truth.laue_group()).rotations;
  std::set<Miller> images;
  for (size_t n = 0; n < planted.size(); ++n) {
    images.insert(truth.to_asu(found[n] * planted[n] * Miller{1, 6, 7}).hkl);
  }
  EXPECT_EQ(images.size(), 1);
  EXPECT_TRUE(ambiguity.cross_validate(truth.laue_group()).is_clear());
  EXPECT_FALSE(ambiguity.cross_validate(LaueGroup()).is_clear());
}

}  // namespace
}  // namespace harker::test
