#pragma once

#include <span>

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Masks the pixels that stand far above their neighbours on many frames, which no reflection does.
/// Takes each pixel's sum and maximum over frames from across the scan. Returns the number masked.
size_t mask_hot_pixels(const Experiment& experiment, std::span<const uint32_t> summed,
                       std::span<const uint32_t> maxima, int frames, PixelMask& mask);

}  // namespace harker
