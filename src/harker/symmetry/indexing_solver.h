// The indexing ambiguity. Where a lattice has more symmetry than its crystals, each crystal has
// been indexed in any of several ways, and all must be brought into line before they are merged
// (Brehm and Diederichs 2014, Acta Cryst. D70, 101).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace harker {

/// Sweeps and stills share the search, and differ in how they score an indexing. A still has a few
/// noisy partials with an error model, so it takes a likelihood (ambiguity.h). A sweep is not yet
/// scaled and its Laue group is not yet known, so it takes a correlation (common_indexing.h).
struct IndexingProblem {
  /// Every crystal's number, with the most informative first.
  std::vector<size_t> order;
  /// Scores each indexing of a crystal that is not in the merge against those that are; higher is
  /// better. Several threads may call it at once.
  std::function<std::vector<double>(size_t crystal)> scores;
  /// These put a crystal into the merge and take it out. Without `remove`, first choices are final.
  std::function<void(size_t crystal, size_t indexing)> add, remove;
  /// While the merge is built, one more crystal is scored at a time for each this many in it.
  size_t batch_divisor = SIZE_MAX;
  /// Scores this close are a tie, which the earlier indexing wins.
  double tie = 0;
};

struct IndexingChoices {
  /// The chosen indexing, by crystal number.
  std::vector<size_t> indexings;
  /// The sum of the chosen indexings' scores in the last pass.
  double score = 0;
};

/// Merges the crystals in order, each in the indexing that agrees best with those before it. Then
/// each chooses again, against all the others, until hardly any change. The result does not depend
/// on the number of threads.
IndexingChoices solve_indexing(const IndexingProblem& problem);

}  // namespace harker
