// What the beam has done to a crystal by the end of its sweep.
#pragma once

#include "harker/scale/scale.h"

namespace harker {

/// In square angstroms: by how much the B factor of the last frames exceeds that of the first.
double b_rise(const FrameScales& frames);

struct SpoiltFrames {
  size_t sweep = 0;
  FrameRange frames;
  /// Their intensities' chi-squared against the early frames', over that of the early frames.
  double misfit = 1;
};

/// Scales and weights make up for a crystal that only fades. These are the last frames of sweeps
/// whose intensities have changed as well, as far as the data stay complete without them.
std::vector<SpoiltFrames> find_spoilt_frames(const std::vector<Sweep>& sweeps,
                                             const ScaleResult& scaled);

}  // namespace harker
