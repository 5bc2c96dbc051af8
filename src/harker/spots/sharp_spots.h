// A spot that is sharper than a pixel raises its window's mean so far that only its peak is strong.
// It is then as small as a zinger or noise, but unlike those it lights the pixels around it.
#pragma once

#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"

namespace harker {

/// A peak with fewer photons has too few around it to show that it is a spot.
inline constexpr double kMinSharpCounts = 30;

/// Removes the spots of fewer than `min_pixels`, except those whose neighbours are lit. If they are
/// few among the strong spots they all go, and no frame is read again.
void sift_sharp_spots(const Experiment& experiment, const SweepFrames& frames,
                      const PixelMask& mask, size_t min_pixels, std::vector<Spot>& spots);

}  // namespace harker
