// The dispersion threshold, which defines a strong pixel. Kabsch (2010), Acta Cryst. D66, 125;
// Winter et al. (2018), Acta Cryst. D74, 85. Its sums are exact integers and the rest is single
// precision with no division, root or fused operation, so every processor and device decides alike.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// The window reaches this far on each side of its pixel.
HK_INTEGER(kWindowReach, 3);
/// Values are cut off here, which keeps a window's sum within 32 bits and its squares within 64.
HK_INTEGER(kLargestThresholdValue, 1 << 22);

HK_STRUCT(ThresholdRule) {
  /// How far a pixel must stand above its window's mean, in Poisson standard deviations.
  float sigma_strong;
  /// How far the window's index of dispersion must exceed a Poisson background's, in its sigmas.
  float sigma_background;
  float gain;
};

/// A Poisson tail is longer than a normal one: the Cornish-Fisher term for its skew keeps the rate
/// of false alarms the same at any background.
HK_FUNCTION float skew_allowance(ThresholdRule rule) {
  return rule.gain * (rule.sigma_strong * rule.sigma_strong - 1) * 0.16666667F;
}

/// A pixel is strong if it stands out and its window is dispersed. The count, sum and squares are
/// over the window's usable pixels. It stands out if value - mean - skew_allowance > sigma_strong
/// sqrt(gain mean).
HK_FUNCTION bool stands_out(ThresholdRule rule, int32_t value, int32_t count, int32_t sum) {
  const float poisson = rule.gain * (float)sum;
  const float signal = (float)(count * value - sum) - (float)count * skew_allowance(rule);
  return signal > 0 &&
         signal * signal > rule.sigma_strong * rule.sigma_strong * poisson * (float)count;
}

/// Whether variance / mean > gain (1 + sigma_background sqrt(2 / (count - 1))).
HK_FUNCTION bool is_dispersed(ThresholdRule rule, int64_t count, int64_t sum, int64_t squares) {
  const float poisson = rule.gain * (float)sum;
  const float excess = (float)(count * squares - sum * sum) - poisson * (float)(count - 1);
  const float noise = rule.sigma_background * poisson;
  return excess > 0 && excess * excess > noise * noise * 2 * (float)(count - 1);
}

/// The part of a panel that one group of a kernel takes.
HK_INTEGER(kTileWidth, 64);
HK_INTEGER(kTileHeight, 16);
HK_STRUCT(PanelTile) { int32_t panel, x, y; };
/// The place is y << 16 | x.
HK_STRUCT(FoundPixel) { uint32_t panel, place, value; };

HK_END
