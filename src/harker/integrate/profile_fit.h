// Profile fitting, for sweeps and for stills.
#pragma once

#include <algorithm>

#include "harker/core/vector.h"

namespace harker {

/// The relative error of a powder ring's height, which varies along the ring and along the scan.
inline constexpr double kRingError = 0.1;

/// Sums over a peak's pixels with the weights w = p / v, where p is the fraction of the reflection
/// that a pixel expects and v the variance of its counts.
template <class Real>
struct WeightedSums {
  /// The sums of w c, w p, w r and w, for counts c over a background of r times the level.
  Real counts = 0, profile = 0, ring_background = 0, weights = 0;
};

/// The background for each pixel, in counts. The level's own variance is variance / samples.
struct BackgroundLevel {
  double mean = 0, variance = 0, samples = 1;
};

/// An intensity in counts, and its variance.
struct CountsEstimate {
  double value = 0, variance = 0;
};

struct ProfileFitRule {
  int max_cycles = 0;
  /// The fit ends when the square of its shift is less than this fraction of its variance.
  double tolerance = 0;
};

/// Maximum likelihood for Poisson counts, by reweighted least squares (Leslie 1999, Acta Cryst.
/// D55, 1696). With a background level b, I = sum w (c - b r) / sum w p. Its variance is 1 / sum w
/// p, plus what the errors of b and of a ring add.
///
/// `weigh(I)` gives the sums for v = background + I p. It is the caller's, since a sweep's pixels
/// lie in vectors of floats on several frames, and a still's in one list of doubles. A negative
/// intensity keeps the weights of zero, so that it is not biased upwards.
template <class Real, class Weigh>
CountsEstimate fit_profile(double start, const BackgroundLevel& background,
                           const ProfileFitRule& rule, const Weigh& weigh) {
  const double level = background.mean;
  CountsEstimate fit{start, 0};
  for (int cycle = 0; cycle < rule.max_cycles; ++cycle) {
    const auto assumed = static_cast<Real>(std::max(fit.value, 0.0));
    const WeightedSums<Real> sums = weigh(assumed);
    const double information = sums.profile;
    fit = {
        (sums.counts - level * sums.ring_background) / information,
        1 / information +
            square(sums.ring_background / information) * background.variance / background.samples +
            square(kRingError * level * (sums.ring_background - sums.weights) / information)};
    if (square(std::max(fit.value, 0.0) - assumed) < rule.tolerance * fit.variance) break;
  }
  return fit;
}

}  // namespace harker
