#pragma once

#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/integrate/profile.h"

namespace harker {

/// Learns the reference profiles and the rocking curve from the frames, at the indexed spots.
/// Throws NoResult if hardly any of those is strong and whole.
ProfileModel learn_profile(const Sweep& sweep, const SweepFrames& frames, const PixelMask& mask,
                           const Progress& progress = {});

/// The plain Gaussian widths that come closest, which is what step files can hold.
SpotWidths gaussian_widths(const Experiment& experiment, const ProfileModel& model);

}  // namespace harker
