#pragma once

#include <vector>

#include "harker/scale/french_wilson.h"
#include "harker/scale/scale.h"

namespace harker {

struct MergedReflection {
  Miller hkl;
  /// For a centric reflection, I(+) and I(-) are both the mean.
  Measured intensity, intensity_plus, intensity_minus;
  Measured amplitude, amplitude_plus, amplitude_minus;
  /// From 0 to 19; 0 marks the test set.
  int free_flag = 0;
};

/// The unique reflections to d_min, in order and without systematic absences. A reflection's free
/// flag follows from its indices alone, and is shared with every possible twin mate.
std::vector<MergedReflection> merge(const ScaleResult& scaled, double d_min);

}  // namespace harker
