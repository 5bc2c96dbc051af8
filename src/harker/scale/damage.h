// Radiation damage: how a crystal's intensities have changed by the end of its sweep.
#pragma once

#include "harker/scale/scale.h"

namespace harker {

/// The rise of the relative B factor from the first tenth of the frames to the last, in A^2.
double b_rise(const FrameScales& frames);

struct DamagedFrames {
  size_t sweep = 0;
  FrameRange frames;
  /// These frames' chi-squared against the early frames, over that of the early frames themselves.
  double chi2_ratio = 1;
};

/// Finds the last frames of each sweep whose intensities have changed, and not merely faded, which
/// scales and weights allow for. It names only frames that the data are complete without.
std::vector<DamagedFrames> find_damaged_frames(const std::vector<Sweep>& sweeps,
                                               const ScaleResult& scaled);

}  // namespace harker
