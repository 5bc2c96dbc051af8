#include "harker/index/cell_search.h"

#include <gtest/gtest.h>

#include "harker/crystal/lattice.h"
#include "harker/device/accelerator.h"
#include "harker/formats/reflections/vector_list.h"
#include "harker/index/index_vectors.h"
#include "harker/index/lattice_fit.h"
#include "support/devices.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Lattice points near the sphere of 1 A, put onto it as a still's spots are.
std::vector<Vec3> still_points(const ReciprocalBasis& basis, size_t count, Random& random) {
  const Vec3 s0{0, 0, -1};
  const Cell cell = Cell::of(basis);
  std::vector<Vec3> points;
  while (points.size() < count) {
    const auto index = [&](double edge) { return std::rint(random.uniform(-0.4, 0.4) * edge); };
    const Vec3 r = basis * FractionalIndex{index(cell.a), index(cell.b), index(cell.c)};
    if (r.length() > 0.4 || r.length() < 0.02 || std::abs((s0 + r).length() - 1) > 1.5e-3) continue;
    points.push_back((s0 + r + random.normal_vector() * 2e-4).unit() - s0);
  }
  return points;
}

void add_strays(std::vector<Vec3>& points, size_t count, Random& random) {
  const Vec3 s0{0, 0, -1};
  for (size_t n = 0; n < count; ++n) {
    points.push_back((s0 + Vec3{random.uniform(-0.3, 0.3), random.uniform(-0.3, 0.3), 0}).unit() -
                     s0);
  }
  std::ranges::sort(points, {}, &Vec3::length_squared);
}

std::vector<VectorLattice> index(const std::vector<Vec3>& points, const Cell& cell,
                                 const char* name = "P1", const char* indexer = "auto") {
  return index_vectors(points, cell, group(name),
                       choose_indexers({.name = indexer, .knows_cell = true}), 4);
}

TEST(KnownCell, FindsPlantedOrientationsAmongStrays) {
  for (const Cell& cell : {Cell{38, 79, 79}, Cell{41, 53, 67, 78, 85, 71}, Cell{58, 58, 150}}) {
    for (const size_t count : {30, 250}) {
      Random random(count);
      for (int trial = 0; trial < 4; ++trial) {
        const ReciprocalBasis truth = random.orientation() * cell.reciprocal_basis();
        std::vector<Vec3> points = still_points(truth, count, random);
        add_strays(points, count / 4, random);
        const auto cells = search_known_cell(points, cell, SampleScorer(nullptr));
        ASSERT_FALSE(cells.empty());
        EXPECT_LE(cells.size(), kCellsKept);
        EXPECT_GT(cells[0].basis.determinant(), 0);
        EXPECT_TRUE(is_same_lattice(cells[0].basis, truth.inverse()))
            << cell.text() << " " << count;
      }
    }
  }
}

TEST(KnownCell, FindsSeveralLatticesInTheGivenSettingAndNoneInNoise) {
  const Cell cell{90, 50, 55, 90, 112, 90};
  const BasisChange reduce = to_reduced(cell, group("C2"));
  Random random(2);
  std::vector<Vec3> points;
  std::vector<RealBasis> truths;
  for (const size_t count : {120, 60}) {
    const ReciprocalBasis basis = random.orientation() * cell.reciprocal_basis();
    truths.push_back(basis.inverse());
    std::ranges::copy(still_points(reduce.apply(basis), count, random), std::back_inserter(points));
  }
  add_strays(points, 30, random);
  const auto lattices = index(points, cell, "C2");
  ASSERT_EQ(lattices.size(), 2);
  for (size_t n = 0; n < 2; ++n) {
    EXPECT_TRUE(is_same_lattice(lattices[n].basis, truths[n]));
    EXPECT_LT(Cell::of(lattices[n].basis).distance_to(cell), 0.01);
    EXPECT_EQ(lattices[n].indexer, "known-cell");
  }
  for (const size_t count : {15, 60, 400}) {
    std::vector<Vec3> noise;
    add_strays(noise, count, random);
    EXPECT_TRUE(index(noise, cell, "C2", "known-cell").empty()) << count;
  }
}

TEST(KnownCell, TheFactoryFallsBackToAnFftThatIndexesAStill) {
  const IndexerChoice choice = choose_indexers({.knows_cell = true});
  ASSERT_EQ(choice.indexers.size(), 2);
  EXPECT_EQ(choice.indexers[0]->name(), "known-cell");
  EXPECT_EQ(choice.indexers[1]->name(), "fft1d");
  EXPECT_FAULT(choose_indexers({.name = "known-cell"}), InputError, "--cell");

  Random random(3);
  const Cell cell{41, 53, 67};
  const ReciprocalBasis truth = random.orientation() * cell.reciprocal_basis();
  const auto lattices = index(still_points(truth, 150, random), cell, "P1", "fft1d");
  ASSERT_EQ(lattices.size(), 1);
  EXPECT_TRUE(is_same_lattice(lattices[0].basis, truth.inverse()));
}

struct Problem {
  Problem() {
    Random random(4);
    const auto word = [&] { return static_cast<uint16_t>(random.bits()); };
    for (int n = 0; n < kMaxScoredPoints; ++n) {
      directions.push_back({word(), word(), word(), 0});
      turns.terms.push_back({{word(), word(), word()},
                             {word(), word(), word()},
                             static_cast<uint16_t>(word() % 9000),
                             0});
    }
    turns.firsts = {0, 0, 55, kMaxScoredPoints};
  }

  // The expected scores come from the definition, in floating point.
  static int reward(double cycles) {
    return static_cast<int>(std::max(0.25 - std::abs(cycles - std::rint(cycles)), 0.0) * 1024);
  }

  void check(const SampleScorer& scorer) const {
    const Samples &sphere = Samples::directions(700), &circle = Samples::turns(200);
    Scores expected(sphere.count);
    for (size_t i = 0; i < sphere.count; ++i) {
      for (const DirectionTerms& t : directions) {
        expected[i] += reward((t.x * sphere.component(i, 0) + t.y * sphere.component(i, 1) +
                               t.z * sphere.component(i, 2)) /
                              64);
      }
    }
    EXPECT_EQ(scorer.of_directions(sphere, directions), expected);
    expected.assign(3 * circle.count, 0);
    for (size_t n = 0; n < turns.terms.size(); ++n) {
      const TurnTerms& t = turns.terms[n];
      for (size_t i = 0; i < circle.count; ++i) {
        const auto of = [&](const TurningPhase& p) {
          return reward(
              p.fixed / 65536.0 +
              (p.by_cosine * circle.component(i, 0) + p.by_sine * circle.component(i, 1)) / 64);
        };
        expected[(n < 55 ? 1 : 2) * circle.count + i] +=
            std::min({of(t.second), of(t.third), reward(t.gap / 65536.0)});
      }
    }
    EXPECT_EQ(scorer.of_turns(circle, turns), expected);
  }

  std::vector<DirectionTerms> directions;
  TurnProblem turns;
};

TEST(KnownCell, ScoresAreThoseOfTheDefinitionOnEveryInstructionSet) {
  for_each_instruction_set([] { Problem().check(SampleScorer(nullptr)); });
}

TEST(DeviceKnownCell, ScoresAreThoseOfTheDefinition) {
  for_each_device([](const Device& device) {
    Accelerator accelerator(device);
    Problem().check(SampleScorer(&accelerator));
    EXPECT_EQ(launches(device, "score_directions"), 1);
    EXPECT_EQ(launches(device, "score_turns"), 1);
  });
}

TEST(DeviceKnownCell, GivesTheCpusCellsOnRealVectors) {
  const fs::path folder = reference_data("spots/lysozyme-vectors");
  SKIP_WITHOUT(folder);
  for_each_device([&](const Device& device) {
    Accelerator accelerator(device);
    const SampleScorer scorer(&accelerator);
    size_t lists = 0;
    for (const auto& entry : fs::directory_iterator(folder)) {
      auto [cell, points] = read_vector_list(entry.path());
      std::ranges::sort(points, {}, &Vec3::length_squared);
      const auto expected = search_known_cell(points, cell, SampleScorer(nullptr));
      const auto found = search_known_cell(points, cell, scorer);
      ASSERT_EQ(expected.size(), kCellsKept) << entry.path();
      ASSERT_EQ(found.size(), kCellsKept);
      for (size_t n = 0; n < found.size(); ++n) {
        const RealBasis gap = found[n].basis - expected[n].basis;
        EXPECT_EQ(gap.dot(gap), 0);
      }
      ++lists;
    }
    EXPECT_EQ(lists, 18);
    EXPECT_EQ(launches(device, "score_turns"), lists);
  });
}

}  // namespace
}  // namespace harker::test
