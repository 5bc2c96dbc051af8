// The sums over all a reflection's peak pixels, from which its intensity comes.
#pragma once

#include <span>

#include "harker/integrate/profile_fit.h"
#include "harker/integrate/slice.h"

namespace harker {

struct PeakSums {
  float expected = 0, quanta = 0, pixels = 0;
  /// Of the background's heights.
  float heights = 0;
  /// The greatest expected share.
  float highest = 0;
};
PeakSums sum_peak(std::span<const Slice> slices);

/// A pixel's variance is its height times the level, plus its share of the intensity.
WeightedSums<float> weigh_peak(std::span<const Slice> slices, float level, float intensity);

/// Takes out zingers and other crystals' spots: pixels with far more than noise and a poor profile
/// together can explain. Returns whether there were any.
bool drop_outliers(std::span<const Slice> slices, float level, float intensity, float highest);

}  // namespace harker
