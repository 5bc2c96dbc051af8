// How kernels see a frame.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

HK_STRUCT(FrameLayout) { int32_t width, is_wide; };

HK_FUNCTION uint32_t pixel_at(HK_GLOBAL const uint8_t* pixels, FrameLayout layout, uint32_t at) {
  return layout.is_wide != 0 ? ((HK_GLOBAL const uint32_t*)pixels)[at]
                             : ((HK_GLOBAL const uint16_t*)pixels)[at];
}

/// A Panel's position in a frame, and its gain. The limits are trusted_limit()'s for 16 and 32
/// bits, and per_unit is 1 / gain.
HK_STRUCT(PanelPixels) {
  int32_t x, y, width, height;
  uint32_t narrow_limit, wide_limit, whole_pedestal;
  float pedestal, gain, per_unit;
};

HK_FUNCTION uint32_t limit_of(PanelPixels panel, FrameLayout layout) {
  return layout.is_wide != 0 ? panel.wide_limit : panel.narrow_limit;
}

HK_END
