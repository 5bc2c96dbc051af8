#pragma once

#include "harker/experiment/frame.h"
#include "harker/formats/hdf5/hdf5_node.h"

namespace harker {

/// Excludes the pixels that have any of these bits set in the dataset. Hold the lock. An InputError
/// if it is damaged or of another size.
void exclude_flagged(const Hdf5Node& dataset, uint32_t bits, PixelMask& mask);

}  // namespace harker
