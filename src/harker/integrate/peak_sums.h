// The sums over all a reflection's peak pixels, from which its intensity comes.
#pragma once

#include <span>

#include "harker/integrate/profile_fit.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// The plain sums over the usable peak pixels, for summation integration.
struct PeakSums {
  float profile = 0, counts = 0, pixels = 0, ring_background = 0;
  /// The profile's greatest value.
  float highest = 0;
};
PeakSums sum_peak(std::span<const ShoeboxSlice> slices);

/// The sums for fit_profile(), with a pixel's variance of level * ring_background + intensity *
/// profile.
WeightedSums<float> weigh_peak(std::span<const ShoeboxSlice> slices, float level, float intensity);

/// Takes out zingers and other crystals' spots: pixels with far more than noise and a poor profile
/// together can explain. Returns whether there were any.
bool drop_outliers(std::span<const ShoeboxSlice> slices, float level, float intensity,
                   float highest);

}  // namespace harker
