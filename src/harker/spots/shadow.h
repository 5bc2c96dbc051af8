#pragma once

#include <span>

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Masks the pixels that get under 40% of the background usual at their scattering angle: the
/// beamstop, its arm, and dead areas. Takes the sum of some frames, less the pedestal. Returns the
/// number of pixels newly masked.
size_t mask_shadows(const Experiment& experiment, std::span<const uint32_t> summed,
                    PixelMask& mask);

}  // namespace harker
