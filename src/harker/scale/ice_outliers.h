#pragma once

#include "harker/scale/scale.h"

namespace harker {

struct IceOutliers {
  /// The d spacings of the rings that had outliers, and the number of unique reflections rejected.
  std::vector<double> spacings;
  size_t reflections = 0;
};

/// Flags as outliers the reflections on ice rings that are far stronger than any beside the ring.
/// If many are, or the ring's mean intensity is far off (Thorn et al. 2017, Acta Cryst. D73, 729),
/// it flags the whole ring. The ring at 3.44 A alone is taken for stacking in the molecule.
IceOutliers reject_ice(ScaleResult& scaled);

}  // namespace harker
