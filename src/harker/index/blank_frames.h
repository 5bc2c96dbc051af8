#pragma once

#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"

namespace harker {

/// Finds runs of frames that show next to none of the crystal's spots, although many are predicted
/// and the frames beside them show theirs: the crystal had left the beam, or there was none.
std::vector<FrameRange> find_blank_frames(const Sweep& sweep, const SweepFrames& frames);

}  // namespace harker
