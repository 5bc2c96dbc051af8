// The directions and turns that the known-cell indexer tries, and their scores.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "harker/core/parallel.h"
#include "harker/core/vector.h"
#include "harker/index/sample_math.h"

namespace harker {

class Accelerator;

/// Unit vectors in steps of 1 / kSampleUnit, one component after another.
struct Samples {
  /// At least `wanted` directions on a hemisphere, up to a limit.
  static const Samples& directions(double wanted);
  /// The cosines and sines of at least `wanted` angles round a circle, up to a limit.
  static const Samples& turns(double wanted);

  double component(size_t i, size_t axis) const {
    return static_cast<int16_t>(values[axis * count + i]) / double{kSampleUnit};
  }

  /// The count is a multiple of kSampleBlock.
  size_t count = 0;
  std::vector<uint16_t> values;
};
inline constexpr size_t kSampleBlock = 128;

/// The terms of several axes. Those of axis n run from firsts[n] to firsts[n + 1].
struct TurnProblem {
  std::vector<uint32_t> firsts{0};
  std::vector<TurnTerms> terms;
};

using Scores = std::vector<uint16_t>;

/// The scores of sample_math.h on the CPU, with one SIMD lane for each sample (sample_loops.cpp).
void score_directions(const Samples& samples, std::span<const DirectionTerms> terms,
                      uint16_t* scores);
void score_turns(const Samples& samples, std::span<const TurnTerms> terms, uint16_t* scores);

/// The scores are the same with any device and instruction set (tests/index/cell_search_test.cpp).
/// Many threads may share one scorer.
class SampleScorer {
 public:
  explicit SampleScorer(Accelerator* accelerator);

  Scores of_directions(const Samples& samples, std::span<const DirectionTerms> terms) const;
  /// The scores come by axis, and then by turn.
  Scores of_turns(const Samples& samples, const TurnProblem& problem) const;

 private:
  struct Lane;

  Accelerator* accelerator_;
  std::shared_ptr<WorkspacePool<std::unique_ptr<Lane>>> lanes_;
};

}  // namespace harker
