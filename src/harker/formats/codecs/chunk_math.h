#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// The largest block, in bytes, that a team can unpack in local memory. It is the usual size.
HK_INTEGER(kLargestDeviceBlock, 8192);

/// A bitshuffle-LZ4 chunk. `shuffled` of its `pixels` lie in blocks, and the rest follow plainly.
HK_STRUCT(ChunkLayout) { uint32_t pixels, shuffled, per_block, stored_size, first_marker; };

HK_END
