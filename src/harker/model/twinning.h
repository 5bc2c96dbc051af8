#pragma once

#include "harker/core/error.h"
#include "harker/model/observed.h"

namespace harker {

/// The L test (Padilla and Yeates 2003, Acta Cryst. D59, 1124).
struct TwinTest {
  size_t pairs = 0;
  /// 1/2 for a single crystal, and 3/8 for a perfect twin.
  double mean_l = kNotMeasured;
  /// The smaller twin's share that this implies.
  double fraction = kNotMeasured;
  /// The share of the pairs whose |L| is under 0.05, 0.1, and so on to 1.
  std::vector<double> cumulative;
  /// The rotations that the lattice has and the crystal lacks, such as "k,h,-l".
  std::vector<std::string> laws;
  /// For each, the fraction by the H test (Yeates 1988, Acta Cryst. A44, 142). It is an upper
  /// bound, since a molecule's own symmetry raises it too.
  std::vector<double> law_fractions;

  std::optional<Warning> warning() const;
};

/// Takes each row's expected intensity.
TwinTest test_twinning(const Observed& observed, std::span<const double> expected);

}  // namespace harker
