#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

struct MosaicityPoint {
  double z = 0, mosaicity = 0;
};

/// How the mosaicity varies along the scan about the given one, in radians, from how strong spots
/// divide among their frames. It is for the report only: integration uses one rocking curve for
/// all.
std::vector<MosaicityPoint> mosaicity_by_frame(const Sweep& sweep, double typical);

}  // namespace harker
