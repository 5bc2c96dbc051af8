#pragma once

#include <cstdint>
#include <vector>

#include "harker/experiment/frame_band.h"
#include "harker/spots/threshold_rule.h"

namespace harker {

/// The position is on the panel, and the value has the pedestal taken off.
struct StrongPixel {
  uint16_t x = 0, y = 0;
  uint32_t value = 0;

  bool operator==(const StrongPixel&) const = default;
};

/// A panel's pixels that pass the rule, row by row. Masked and untrusted pixels, and those of other
/// panels, take no part. The result is the same on every instruction set
/// (tests/spots/spots_test.cpp).
std::vector<StrongPixel> find_strong_pixels(const Frame& frame, const PixelMask& mask,
                                            const Panel& panel, const ThresholdRule& rule);

/// The rows that a band must hold for the function below.
inline constexpr int kThresholdDepth = 30;
/// The same for a band, which is moved down over the panel.
std::vector<StrongPixel> find_strong_pixels(FrameBand& band, const PixelMask& mask,
                                            const Panel& panel, const ThresholdRule& rule);

}  // namespace harker
