// From one reflection's pixels to its intensity.
#pragma once

#include <span>
#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/integrate/background.h"
#include "harker/integrate/peak_math.h"

namespace harker {

/// What one frame holds of a reflection.
struct Slice {
  /// Zero if the frame could not be read.
  double partiality = 0;
  /// From the reflection's predicted centre, in frames.
  double dz = 0;
  /// Without the pixels that are masked or that belong to a neighbour.
  std::vector<PeakPixel> peak;
  BackgroundSum background;
  Rectangle area;
  bool is_overloaded = false;
};

/// The background under a peak, as multiples of its level beside any ring.
struct Relief {
  /// For each pixel of the frame; null where the background is even.
  const float* values = nullptr;
  size_t stride = 0;
  /// The reflection's predicted centre, in the frame.
  double x = 0, y = 0;

  float operator()(const PeakPixel& pixel) const {
    return values[static_cast<size_t>(y + pixel.dy) * stride + static_cast<size_t>(x + pixel.dx)];
  }
};

/// Sums and profile-fits a reflection; the slices may lose outlying pixels. Intensities come out
/// in stored units, which is what the gain is for.
void estimate_intensity(std::span<Slice> slices, double gain, Reflection& reflection,
                        const Relief& relief = {});

}  // namespace harker
