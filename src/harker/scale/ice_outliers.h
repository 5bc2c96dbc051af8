#pragma once

#include "harker/scale/scale.h"

namespace harker {

struct IceOutliers {
  /// The spacings of the rings that had any, and the unique reflections that were left out.
  std::vector<double> spacings;
  size_t reflections = 0;
};

/// Flags the reflections on ice rings that are far stronger than any beside the ring. Where many
/// are, or the ring's mean is far off (Thorn et al. 2017, Acta Cryst. D73, 729), it flags the whole
/// ring.
IceOutliers reject_ice(ScaleResult& scaled);

}  // namespace harker
