// Background estimates with outlier rejection. All are in photon (or electron) counts.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace harker {

/// The moments of the pixels that clipping kept.
struct ClippedPixels {
  int count = 0;
  double sum = 0, squares = 0;

  double mean() const { return sum / count; }
  double variance() const { return squares / count - mean() * mean(); }
};

/// Iterative clipping. `next_test(kept)` gives the test of a value for the next pass, from the
/// pixels that the last one kept, or from none at first. It ends early when their number stays the
/// same.
template <class Value, class NextTest>
ClippedPixels clip_outliers(std::span<const Value> values, int max_passes,
                            const NextTest& next_test) {
  ClippedPixels kept;
  for (int pass = 0; pass < max_passes; ++pass) {
    const auto is_kept = next_test(kept);
    ClippedPixels next;
    for (const double value : values) {
      if (is_kept(value)) next = {next.count + 1, next.sum + value, next.squares + value * value};
    }
    if (next.count == kept.count) break;
    kept = next;
  }
  return kept;
}

/// A shoebox's background pixels, without the outliers. The sums of its frames add up.
struct BackgroundSum {
  double sum = 0;
  int count = 0;
  /// The sum of (ring_background - 1) over the pixels; zero away from powder rings.
  float ring_excess = 0;

  /// The level for each pixel, as it would be beside any ring.
  double mean() const { return count > 0 ? sum / (count + double{ring_excess}) : 0; }
  /// The Poisson variance of mean().
  double variance() const {
    return count > 0 ? std::max(mean(), 0.0) / (count + double{ring_excess}) : 0;
  }

  /// The sums for a frame whose background is this multiple of the level.
  BackgroundSum at_flux(double flux) const {
    return {sum, count, static_cast<float>((count + double{ring_excess}) * flux - count)};
  }

  BackgroundSum& operator+=(const BackgroundSum& other) {
    ring_excess += other.ring_excess;
    sum += other.sum;
    count += other.count;
    return *this;
  }
};

/// Whether a Poisson background of this mean can have a pixel so high.
bool is_plausible_background(double counts, double mean);

/// A sweep's background, without the pixels that lie too far up the Poisson tail of the rest:
/// zingers and stray spots. The cut takes under 0.1% from a true Poisson mean, however small that
/// is, where a median or a normal clip would be biased low. The values are reordered.
BackgroundSum robust_background(std::span<float> counts);
/// The background on a powder ring, where each pixel expects its own multiple of the level.
BackgroundSum robust_background(std::span<const float> counts,
                                std::span<const float> ring_background);

/// A still's background. Stills often come from integrating detectors, whose read-out noise goes
/// both ways and adds to Poisson's, so this clips on both sides and measures the variance.
struct MeasuredBackground {
  double mean = 0, pixel_variance = 0;
  int count = 0;
};
MeasuredBackground measure_background(std::span<const double> counts);

}  // namespace harker
