#pragma once

#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/spots/powder_rings.h"

namespace harker {

/// Finds the powder rings in the survey's sum of frames. The dense spots of a large cell make rings
/// in such a sum too, so if there are any, they are looked for again without the predicted spots.
PowderRings find_true_rings(const Sweep& sweep, const SweepFrames& frames, const PixelMask& mask,
                            const BackgroundSample& summed);

}  // namespace harker
