// The one definition of a strong pixel. Its sums are exact integers and the rest is single
// precision with no division, root or fused operation, so every processor decides alike.
#pragma once

#include <cstdint>

namespace harker {

/// The window reaches this far on each side of its pixel.
inline constexpr int kWindowReach = 3;
/// Values are cut off here, which keeps the sums within 64 bits.
inline constexpr uint32_t kLargestThresholdValue = 1U << 22;

struct ThresholdRule {
  /// How far a pixel must stand above its window's mean, in Poisson standard deviations.
  float sigma_strong = 3;
  /// How far the window's variance must exceed a Poisson background's, likewise.
  float sigma_background = 6;
  float gain = 1;

  /// A Poisson tail is longer than a normal one: the Cornish-Fisher term for its skew keeps the
  /// rate of false alarms the same at any background.
  float skew_allowance() const { return gain * (sigma_strong * sigma_strong - 1) * (1.0F / 6); }

  /// Takes the count, sum and sum of squares of the window's usable pixels.
  bool is_strong(int64_t value, int64_t count, int64_t sum, int64_t squares) const {
    const auto n = static_cast<float>(count);
    const float poisson = gain * static_cast<float>(sum);
    const float signal = static_cast<float>(count * value - sum) - n * skew_allowance();
    const float excess = static_cast<float>(count * squares - sum * sum) - poisson * (n - 1);
    const float noise = sigma_background * poisson;
    return signal > 0 && signal * signal > sigma_strong * sigma_strong * poisson * n &&
           excess > 0 && excess * excess > noise * noise * 2 * (n - 1);
  }
};

}  // namespace harker
