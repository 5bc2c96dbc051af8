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
  /// The rotations that the lattice has and the crystal lacks, such as "k,h,-l".
  std::vector<std::string> laws;

  std::optional<Warning> warning() const;
};

TwinTest test_twinning(const Observed& observed);

}  // namespace harker
