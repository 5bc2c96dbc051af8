// What the CPU's and the device's readers of slices share.
#pragma once

#include <optional>

#include "harker/integrate/peak_loops.h"
#include "harker/integrate/profile.h"

namespace harker {

/// A shoebox's slice with its position on the frame.
struct PlacedSlice {
  int panel = 0;
  /// A slice with no values is not measured, and only claims its pixels.
  ShoeboxSlice* slice = nullptr;
  const ReferenceProfile* table = nullptr;
  /// The whole peak, which may overhang the panel.
  PeakEllipse ellipse{};
  /// The background's box, in the frame.
  Rectangle area;
};

/// Places a partial, and sets the slice's partiality, dz and boxes. The region is the reflection's
/// for a position of (0, 0). Empty if the peak lies off its panel.
std::optional<PlacedSlice> place_slice(const Detector& detector, PeakRegion region,
                                       const Partial& partial, const Prediction& predicted,
                                       ShoeboxSlice& slice);

/// Whether a powder ring runs through a reflection's background box. The region is as above.
bool is_on_ring(const Detector& detector, const PixelMask& mask,
                std::span<const float> ring_background, const PeakRegion& region,
                const Prediction& predicted);

/// A box's background, if its totals show that it has no outlier.
std::optional<BackgroundSum> outlier_free_background(const BoxTotals& totals, const Panel& panel);

inline float counts_of(uint32_t stored, const Panel& panel) {
  return static_cast<float>((stored - panel.pedestal) / panel.gain);
}

}  // namespace harker
