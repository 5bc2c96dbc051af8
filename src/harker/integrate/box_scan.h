#pragma once

#include <cstdint>

#include "harker/experiment/frame.h"

namespace harker {

struct BoxTotals {
  /// Exact unless `largest` times `count` passes 32 bits.
  uint32_t sum = 0;
  uint32_t count = 0, largest = 0;
};

/// Over the pixels of an area of the frame that are trusted and that nothing has claimed.
/// `claimed` has a value for each pixel, and a frame's padding.
BoxTotals scan_box(const Frame& frame, const uint16_t* claimed, const Rectangle& area,
                   uint32_t limit);

}  // namespace harker
