// What the CPU's and the device's readers of slices share.
#pragma once

#include <optional>
#include <span>

#include "harker/integrate/box_scan.h"
#include "harker/integrate/intensity.h"
#include "harker/integrate/profile.h"

namespace harker {

/// A reflection's slice of one frame, laid onto that frame.
struct PlacedSlice {
  int panel = 0;
  Slice* slice = nullptr;
  Footprint footprint;
  /// The reflection's predicted centre, from the first pixel's.
  float centre_x = 0, centre_y = 0;
  /// The background's box, in the frame.
  Rectangle area;
  /// If not, it only claims its pixels.
  bool is_wanted = true;
  /// The background's shape over the frame; null where it is even.
  const float* relief = nullptr;
};

/// Also sets the slice's partiality, dz and area. Empty if it lies off its panel.
std::optional<PlacedSlice> place_slice(const Detector& detector, const ProfileModel& model,
                                       const PartialCutter& cutter, const Prediction& predicted,
                                       int number, Slice& slice);

/// A box's background, if its totals show that it has no outlier.
std::optional<BackgroundSum> plain_background(const BoxTotals& totals, const Panel& panel);

inline float quanta_of(uint32_t stored, const Panel& panel) {
  return static_cast<float>((stored - panel.pedestal) / panel.gain);
}

}  // namespace harker
