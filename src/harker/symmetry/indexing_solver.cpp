#include "harker/symmetry/indexing_solver.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr int kMaxPasses = 20;
// A batch is out of the merge while it is scored, so it must be a small part of the whole.
constexpr size_t kBatchesPerPass = 32;
// Crystals with next to no signal change for ever, so one change in this many counts as converged.
constexpr size_t kCrystalsPerChange = 500;

// Adds each crystal of a batch in its best indexing. Returns how many changed theirs.
size_t choose_and_add(const IndexingProblem& problem, std::span<const size_t> batch,
                      IndexingChoices& choices) {
  std::vector<std::pair<double, size_t>> best(batch.size(), {-HUGE_VAL, 0});
  parallel_each(batch.size(), 4, [&](size_t i) {
    const std::vector<double> scores = problem.scores(batch[i]);
    for (size_t k = 0; k < scores.size(); ++k) {
      if (scores[k] > best[i].first + problem.tie) best[i] = {scores[k], k};
    }
  });
  size_t changes = 0;
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto [score, indexing] = best[i];
    changes +=
        static_cast<size_t>(std::exchange(choices.indexings[batch[i]], indexing) != indexing);
    choices.score += score;
    problem.add(batch[i], indexing);
  }
  return changes;
}

}  // namespace

IndexingChoices solve_indexing(const IndexingProblem& problem) {
  const size_t count = problem.order.size();
  const auto batch_at = [&](size_t first, size_t size) {
    return std::span(problem.order).subspan(first, std::min(size, count - first));
  };
  IndexingChoices choices{std::vector<size_t>(count)};
  for (size_t done = 0; done < count;) {
    const auto batch = batch_at(done, done / problem.batch_divisor + 1);
    choose_and_add(problem, batch, choices);
    done += batch.size();
  }
  for (int pass = 0; problem.remove && pass < kMaxPasses; ++pass) {
    choices.score = 0;
    size_t changes = 0;
    for (size_t done = 0, size = count / kBatchesPerPass + 1; done < count; done += size) {
      const auto batch = batch_at(done, size);
      for (const size_t n : batch) problem.remove(n, choices.indexings[n]);
      changes += choose_and_add(problem, batch, choices);
    }
    if (changes <= count / kCrystalsPerChange) break;
  }
  return choices;
}

}  // namespace harker
