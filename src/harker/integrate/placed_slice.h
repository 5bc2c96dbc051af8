// What the CPU's and the device's readers of slices share.
#pragma once

#include <optional>

#include "harker/integrate/peak_loops.h"
#include "harker/integrate/profile.h"

namespace harker {

/// A reflection's slice of one frame, laid onto that frame.
struct PlacedSlice {
  int panel = 0;
  /// With no values, it only claims its pixels.
  Slice* slice = nullptr;
  const ProfileTable* table = nullptr;
  /// All of it, which may overhang the panel.
  PeakEllipse ellipse{};
  /// The background's box, in the frame.
  Rectangle area;
};

/// Also sets the slice's partiality, dz and boxes. The footprint is that of the reflection at the
/// panel's origin. Empty if the peak lies off its panel.
std::optional<PlacedSlice> place_slice(const Detector& detector, Footprint footprint,
                                       const Partial& partial, const Prediction& predicted,
                                       Slice& slice);

/// A box's background, if its totals show that it has no outlier.
std::optional<BackgroundSum> plain_background(const BoxTotals& totals, const Panel& panel);

inline float quanta_of(uint32_t stored, const Panel& panel) {
  return static_cast<float>((stored - panel.pedestal) / panel.gain);
}

}  // namespace harker
