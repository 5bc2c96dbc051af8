#pragma once

#include <algorithm>
#include <span>

namespace harker {

/// Background pixels that have passed the test for outliers, in quanta.
struct BackgroundSum {
  double sum = 0;
  int count = 0;
  /// Where rings raise the background: how many more pixels' worth these hold.
  float raised = 0;

  /// Beside any ring.
  double mean() const { return count > 0 ? sum / (count + double{raised}) : 0; }
  /// Of the mean.
  double variance() const {
    return count > 0 ? std::max(mean(), 0.0) / (count + double{raised}) : 0;
  }

  BackgroundSum& operator+=(const BackgroundSum& other) {
    raised += other.raised;
    sum += other.sum;
    count += other.count;
    return *this;
  }
};

/// Whether a Poisson background of this mean can have a pixel so high.
bool is_plausible_background(double quanta, double mean);

/// Leaves out the pixels that lie too far up the Poisson tail of the rest: zingers and stray spots.
/// The cut is so far out that it takes under 0.1% from a true Poisson mean, however small that is,
/// where a median or a normal clip would be biased low. The values are reordered.
BackgroundSum robust_background(std::span<float> quanta);
/// The same where each pixel expects its own multiple of the level.
BackgroundSum robust_background(std::span<const float> quanta, std::span<const float> relief);

}  // namespace harker
