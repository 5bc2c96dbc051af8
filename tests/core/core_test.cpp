#include <gtest/gtest.h>

#include "harker/core/cell.h"
#include "harker/core/fft.h"
#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/core/spline.h"
#include "harker/core/statistics.h"
#include "harker/core/task_trace.h"
#include "support/models.h"

namespace harker {
namespace {

TEST(SortedBy, IsAStableSort) {
  Random random(1);
  using Item = std::pair<double, int>;
  std::vector<Item> items(10000);
  for (int n = 0; Item& item : items) item = {std::rint(20 * random.normal()) / 8, n++};
  const std::vector<Item> sorted = sorted_by(items, &Item::first);
  std::ranges::sort(items);
  EXPECT_EQ(sorted, items);
}

TEST(Parallel, SortsKeysOfAnyNumberAndWithManyTies) {
  Random random(1);
  for (const size_t count : {0, 4095, 4096, 70001, 600000}) {
    for (const double range : {1.0, 5.0, 1e15}) {
      std::vector<uint64_t> keys(count);
      for (uint64_t& key : keys) key = static_cast<uint64_t>(random.uniform(0, range));
      std::vector<uint64_t> expected = keys;
      std::ranges::sort(expected);
      parallel_sort(keys);
      EXPECT_TRUE(keys == expected) << count << " keys below " << range;
    }
  }
}

TEST(Cell, SurvivesATripThroughEitherBasis) {
  const Cell cell{11, 13, 17, 71, 95, 112};
  EXPECT_LT(Cell::of(cell.real_basis()).distance_to(cell), 1e-12);
  EXPECT_LT(Cell::of(Random(1).orientation() * cell.reciprocal_basis()).distance_to(cell), 1e-12);
  EXPECT_NEAR((Cell{10, 10, 20, 90, 90, 120}.volume()), 1000 * std::sqrt(3.0), 1e-9);
  EXPECT_FALSE((Cell{10, 10, 10, 30, 30, 120}.is_valid()));
}

TEST(Rotation, IsRightHanded) {
  EXPECT_LT((rotation({0, 0, 1}, kPi / 2) * Vec3{1, 0, 0} - Vec3{0, 1, 0}).length(), 1e-15);
}

// Returns the terms of a random grid, after checking them and the way back.
std::vector<std::complex<float>> checked_terms(const FftShape& shape) {
  const int columns = shape.x / 2 + 1;
  Random random(1);
  std::vector<float> values(shape.x * shape.rows()), back(values.size());
  for (float& value : values) value = static_cast<float>(random.normal());
  FftGrid<float> grid(shape);
  grid.unpack(values);
  grid.forward();
  std::vector<std::complex<float>> terms;
  for (int n = 0; n < shape.y * shape.z; ++n) {
    std::copy_n(grid.terms(n % shape.y, n / shape.y), columns, std::back_inserter(terms));
  }
  for (const size_t n : spread_indices(terms.size(), 61)) {
    const size_t h = n % columns, k = n / columns % shape.y, l = n / columns / shape.y;
    std::complex<double> sum;
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t x = i % shape.x, y = i / shape.x % shape.y, z = i / shape.x / shape.y;
      const double cycles = 1.0 * h * x / shape.x + 1.0 * k * y / shape.y + 1.0 * l * z / shape.z;
      sum += 1.0 * values[i] * std::polar(1.0, -2 * kPi * cycles);
    }
    EXPECT_LT(std::abs(std::complex<double>(terms[n]) - sum), 1e-6 * std::sqrt(values.size()));
  }
  grid.backward();
  grid.pack(back);
  EXPECT_TRUE(std::ranges::equal(values, back, [&](float before, float after) {
    return std::abs(before - after / static_cast<float>(values.size())) < 3e-6;
  }));
  return terms;
}

TEST(Fft, GridsMatchDirectSummationWithTheSameBitsOnAnyInstructionSet) {
  for (const FftShape shape : {FftShape{2, 1, 1},
                               {4, 2, 3},
                               {16, 16, 16},
                               {30, 49, 1},
                               {70, 18, 5},
                               {48, 3, 35},
                               {250, 8, 2},
                               {6, 210, 4}}) {
    const auto terms = checked_terms(shape);
    test::for_each_instruction_set([&] { EXPECT_TRUE(checked_terms(shape) == terms) << shape.x; });
  }
}

TEST(Fft, OddSidesAndLargePrimesAreTakenToo) {
  for (const FftShape shape : {FftShape{15, 4, 6}, {22, 4, 6}, {8, 13, 6}}) checked_terms(shape);
}

TEST(Fft, SkippingWhatIsZeroOrUnwantedChangesNothing) {
  const FftShape shape{42, 20, 10};
  const FftSupport support{{0, 3, 9}, 7, 4};
  FftGrid<float> whole(shape), pruned(shape);
  const auto for_each_row = [&](const auto& visit) {
    for (int n = 0; n < shape.y * shape.z; ++n) visit(n % shape.y, n / shape.y);
  };
  const auto is_filled = [&](int z) { return std::ranges::count(support.planes, z) > 0; };
  Random random(1);
  for_each_row([&](int y, int z) {
    for (int x = 0; x < shape.x && is_filled(z); ++x) {
      whole.row(y, z)[x] = pruned.row(y, z)[x] = static_cast<float>(random.normal());
    }
  });
  whole.forward();
  pruned.forward(support);
  for_each_row([&](int y, int z) {
    for (int x = 0; x <= shape.x / 2; ++x) {
      std::complex<float>&expected = whole.terms(y, z)[x], &found = pruned.terms(y, z)[x];
      if (x > support.max_x || std::min(y, shape.y - y) > support.max_y) expected = found = 0;
      EXPECT_EQ(found, expected);
    }
  });
  whole.backward();
  pruned.backward(support);
  for_each_row([&](int y, int z) {
    const float* const expected = whole.row(y, z);
    EXPECT_TRUE(!is_filled(z) || std::equal(expected, expected + shape.x, pruned.row(y, z)));
  });
}

TEST(NormalEquations, RecoversALineAndLeavesAnUntouchedParameterAtZero) {
  NormalEquations equations(3);
  for (const double x : {0.0, 1.0, 5.0}) {
    equations.add(std::array{Term{0, 1}, Term{2, x}}, 4 - 3 * x, 2);
  }
  const auto solution = equations.solve().value_or(std::vector<double>(3, 9));
  EXPECT_NEAR(solution[0], 4, 1e-12);
  EXPECT_EQ(solution[1], 0);
  EXPECT_NEAR(solution[2], -3, 1e-12);
}

TEST(Spline, ReproducesAStraightLine) {
  const SplineBasis spline(10, 30, 4);
  for (const double x : {10.0, 13.7, 25.0, 30.0}) {
    EXPECT_NEAR(spline.value_at(x, std::array{7.5, 12.5, 17.5, 22.5, 27.5, 32.5}), x, 1e-12);
  }
}

TEST(Statistics, DecreasingFitPoolsWhatRises) {
  EXPECT_EQ(fit_decreasing({5, 1, 4, 0}, {1, 1, 2, 1}), (std::vector<double>{5, 3, 3, 0}));
}

TEST(Random, PoissonHasItsMeanAndVariance) {
  Random random(3);
  for (const double mean : {0.2, 30.0, 900.0}) {
    constexpr double kDraws = 20000;
    double sum = 0, squares = 0;
    for (int i = 0; i < kDraws; ++i) {
      const double count = random.poisson(mean);
      sum += count;
      squares += square(count - mean);
    }
    EXPECT_NEAR(sum / kDraws, mean, 4 * std::sqrt(mean / kDraws));
    EXPECT_NEAR(squares / kDraws / mean, 1, 0.06);
  }
}

TEST(Parallel, SumsHaveTheSameBitsOnAnyNumberOfThreads) {
  std::vector<double> sums;
  for (const int threads : {1, 2, 5}) {
    with_threads(threads, [&] {
      EXPECT_EQ(thread_count(), threads);
      sums.push_back(ordered_sum(100000, 10, 0.0,
                                 [](double& sum, size_t i) { sum += Random(i).normal() * 1e9; }));
    });
  }
  EXPECT_EQ(sums, std::vector(3, sums[0]));
}

TEST(Parallel, JobsSideBySideAllRunAndGiveTheFirstError) {
  bool has_run = false;
  EXPECT_THROW(side_by_side({[] { throw std::range_error(""); }, [] { throw std::logic_error(""); },
                             [&] { has_run = true; }}),
               std::range_error);
  EXPECT_TRUE(has_run);
}

TEST(Parallel, OnlyLoopsOfSeveralTasksCountAsShared) {
  const double before = seconds_in_parallel();
  parallel_for(1, [](size_t) {});
  EXPECT_EQ(seconds_in_parallel(), before);
  parallel_for(1, [](size_t) { parallel_for(1000, [](size_t) {}); });
  EXPECT_GT(seconds_in_parallel(), before);
}

TEST(Parallel, StreamStartsAndFinishesInOrder) {
  std::vector<size_t> started, finished, worked(200);
  with_threads(4, [&] {
    parallel_stream(
        200, [&](size_t i) { started.push_back(i); }, [&](size_t i) { worked[i] = i; },
        [&](size_t i) { finished.push_back(worked[i]); });
  });
  EXPECT_EQ(started, spread_indices(200, 200));
  EXPECT_EQ(finished, started);
}

TEST(TaskTrace, RecordsNestedLoopsAndStreamsAsCutForItsWorkers) {
  std::stringstream text;
  {
    TaskTrace trace(5);
    trace.begin_step("step");
    parallel_for(2, [](size_t i) { parallel_blocks(3 * i, 2, [](size_t, size_t) {}); });
    parallel_static(99, [](size_t, size_t) {});
    parallel_stream(2, {}, [](size_t) {}, {});
    trace.write(text);
  }
  std::string line, events;
  std::getline(text, line);
  EXPECT_EQ(line, "harker-task-trace 1");
  while (std::getline(text, line)) events += line.front();
  EXPECT_TRUE(events.starts_with("#[[].[..].][.....]<......]")) << events;
  EXPECT_EQ(TaskTrace::active(), nullptr);
}

}  // namespace
}  // namespace harker
