// Finds hot pixels and shadows in the sum of some frames.
#pragma once

#include <span>

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Masks the pixels that stand far above their neighbours on many frames, which no reflection does.
/// Takes each pixel's sum and maximum over frames from across the scan. Returns the number masked.
size_t mask_hot_pixels(const Experiment& experiment, std::span<const uint32_t> summed,
                       std::span<const uint32_t> maxima, int frames, PixelMask& mask);

/// Masks the pixels that get under 40% of the background usual at their scattering angle: the
/// beamstop, its arm, and dead areas. Takes the sum of some frames, less the pedestal. Returns the
/// number of pixels newly masked.
size_t mask_shadows(const Experiment& experiment, std::span<const uint32_t> summed,
                    PixelMask& mask);

}  // namespace harker
