#pragma once

#include "harker/experiment/frame.h"

namespace harker {

/// A bin's flags, above its value.
inline constexpr uint32_t kBinMasked = 1U << 31, kBinUntrusted = 1U << 30;

/// The highest usable value in each square of bin x bin pixels, by rows, so that no spot is lost. A
/// bin with no usable pixel is masked, and one with an overload or a marker is untrusted. A single
/// pixel keeps its value under either flag. The area must lie within the frame.
std::vector<uint32_t> binned_pixels(const Frame& frame, const PixelMask& mask, const Panel& panel,
                                    const Rectangle& area, int bin);

}  // namespace harker
