#pragma once

#include "harker/experiment/detector.h"
#include "harker/integrate/background.h"

namespace harker {

/// A slice's capacity is a multiple of this, the most SIMD lanes that a loop over it takes.
inline constexpr int kPeakLanes = 16;

/// One frame of a reflection's shoebox. The peak's pixels are kept, but of the background only
/// sums.
struct ShoeboxSlice {
  /// The fraction of the reflection that is on this frame; zero if the frame could not be read.
  double partiality = 0;
  /// The frame's middle less the reflection's predicted centre, in frames.
  double dz = 0;
  /// The frame's flux. The profile and the background's sum allow for it, and the partiality does
  /// not.
  float flux = 1;
  /// The boxes of the peak and of its background, on the panel.
  Rectangle peak, area;
  BackgroundSum background;
  bool is_overloaded = false;
  /// Whether a powder ring makes the background uneven. Only then is there a ring_background().
  bool is_on_ring = false;
  /// Each of the arrays below has this capacity. They go through the peak's box by rows. The
  /// profile and the counts are zero after it, and wherever a pixel is outside the peak, masked, or
  /// a neighbour's.
  int capacity = 0;
  float* values = nullptr;

  int size() const { return peak.empty() ? 0 : peak.width() * peak.height(); }
  /// The fraction of the whole reflection that is expected in each pixel.
  float* profile() const { return values; }
  /// Each pixel in photons or electrons: (ADU - pedestal) / gain.
  float* counts() const { return values + capacity; }
  /// The background, as multiples of its level beside any ring.
  float* ring_background() const { return values + 2 * static_cast<ptrdiff_t>(capacity); }
};

}  // namespace harker
