#pragma once

#include "harker/core/least_squares.h"

namespace harker {

/// Normal equations with too many parameters for a full matrix. The parameters fall into blocks,
/// which only eliminated nuisance parameters tie together. Time and memory grow as the rows do.
class BlockEquations {
 public:
  /// Each block's first parameter, and then the number of parameters.
  explicit BlockEquations(std::span<const int> firsts);

  /// As in NormalEquations. A row with a positive weight must lie within one block.
  void add(std::span<const Term> row, double target, double weight);
  BlockEquations& operator+=(const BlockEquations& other);

  /// Solves by conjugate gradients, with the blocks as the preconditioner. Empty if a block is
  /// singular. Marquardt's damping is applied to the blocks.
  std::optional<std::vector<double>> solve(double damping = 0) const;

 private:
  struct Tie {
    size_t end = 0;
    double weight = 0;
  };
  std::vector<double> pull_of_ties(std::span<const double> x) const;

  std::vector<int> firsts_, block_of_;
  /// Where each block's square starts in matrix_.
  std::vector<size_t> offsets_;
  std::vector<double> matrix_, right_;
  /// The rows of negative weight, one after another.
  std::vector<Term> tie_terms_;
  std::vector<Tie> ties_;
};

}  // namespace harker
