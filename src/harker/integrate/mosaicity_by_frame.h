#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

struct MosaicityPoint {
  double z = 0, mosaicity = 0;
};

/// How the rocking curve's width varies along the scan, about the given one, by the shares that
/// strong spots have on their frames. It is for the eye: integration uses one curve for all.
std::vector<MosaicityPoint> mosaicity_by_frame(const Sweep& sweep, double typical);

}  // namespace harker
