#pragma once

#include "harker/experiment/detector.h"
#include "harker/integrate/background.h"

namespace harker {

/// The room for a peak's values is a multiple of this, the most lanes that a loop over them takes.
inline constexpr int kPeakLanes = 16;

/// What one frame holds of a reflection.
struct Slice {
  /// Zero if the frame could not be read.
  double partiality = 0;
  /// From the reflection's predicted centre, in frames.
  double dz = 0;
  /// The boxes of the peak and of its background, on the panel.
  Rectangle peak, area;
  BackgroundSum background;
  bool is_overloaded = false;
  /// Whether the background under it is uneven, so that it has heights.
  bool is_on_ring = false;
  /// Each of the lists below has this much room. They go through the peak's box by rows, and are
  /// zero after it, and wherever a pixel is outside the peak, masked, or a neighbour's.
  int room = 0;
  float* values = nullptr;

  int size() const { return peak.empty() ? 0 : peak.width() * peak.height(); }
  /// The share of the whole reflection that is expected in each pixel.
  float* expected() const { return values; }
  float* quanta() const { return values + room; }
  /// The background, as multiples of its level beside any ring.
  float* heights() const { return values + 2 * static_cast<ptrdiff_t>(room); }
};

}  // namespace harker
