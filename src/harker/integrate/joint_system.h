#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace harker {

/// The equations of overlapping reflections: for each i, diagonal[i] I[i] + the sum over its
/// couplings of value I[j] = right[i]. They need not be symmetric, since each reflection weights
/// the pixels in its own way.
struct JointSystem {
  struct Coupling {
    uint32_t row = 0, column = 0;
    float value = 0;
  };
  struct Solution {
    double intensity = 0;
    /// The variance over what it would be if the neighbours' intensities were known.
    double inflation = 1;
    /// The reflection that it overlaps most; itself if there is none.
    uint32_t closest = 0;
  };

  std::vector<double> diagonal, right;
  /// In any order; those of one pair add up.
  std::vector<Coupling> couplings;

  /// Each reflection is solved for together with those that it overlaps most, while the rest keep
  /// their values, and that is repeated (restricted additive Schwarz; Cai and Sarkis 1999, SIAM J.
  /// Sci. Comput. 21, 792). Reflections that cannot be told apart get a huge inflation.
  std::vector<Solution> solve() const;
};

}  // namespace harker
