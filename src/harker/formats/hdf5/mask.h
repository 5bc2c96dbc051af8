#pragma once

#include "harker/experiment/frame.h"
#include "harker/formats/hdf5/node.h"

namespace harker {

/// Masks the pixels that have any of these bits set in the dataset, or in any of its layers if it
/// has one for each frame. Hold hdf5_lock(). Throws an
/// InputError if the dataset is damaged or of another size.
void exclude_flagged(const Hdf5Node& dataset, uint32_t bits, PixelMask& mask);

}  // namespace harker
