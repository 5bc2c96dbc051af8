#include "harker/integrate/intensity.h"

#include <algorithm>

#include "harker/integrate/peak_sums.h"

namespace harker {
namespace {

// Outlying pixels are dropped, and the profile fitted again, up to so many times.
constexpr int kMaxRejections = 2;
// The fit has converged when its shift is under sqrt(0.05) = 0.22 standard deviations.
constexpr ProfileFitRule kSweepFit{.max_cycles = 6, .tolerance = 0.05};

CountsEstimate fit_shoebox(std::span<const ShoeboxSlice> slices, const BackgroundSum& background,
                           double start) {
  // Where no background pixel counted, the level is still not known to be zero.
  const auto floor = static_cast<float>(std::max(background.mean(), 0.5 / background.count));
  return fit_profile<float>(start, {background.mean(), background.variance()}, kSweepFit,
                            [&](float intensity) { return weigh_peak(slices, floor, intensity); });
}

// The observed centroid's offset from the prediction, in pixels and frames.
std::array<float, 3> centroid_offset(std::span<const ShoeboxSlice> slices, double level,
                                     const Pixels& centre) {
  double total = 0;
  std::array<double, 3> moment{};
  for (const ShoeboxSlice& slice : slices) {
    double sum = 0;
    for (int y = slice.peak.y0, i = 0; i < slice.size(); ++y) {
      double in_row = 0;
      for (int x = slice.peak.x0; x < slice.peak.x1; ++x, ++i) {
        const double under =
            level * slice.flux * (slice.is_on_ring ? slice.ring_background()[i] : 1);
        const double signal = slice.profile()[i] > 0 ? slice.counts()[i] - under : 0;
        in_row += signal;
        moment[0] += signal * x;
      }
      sum += in_row;
      moment[1] += in_row * y;
    }
    total += sum;
    moment[2] += sum * slice.dz;
  }
  return {static_cast<float>(moment[0] / total + 0.5 - centre.x),
          static_cast<float>(moment[1] / total + 0.5 - centre.y),
          static_cast<float>(moment[2] / total)};
}

}  // namespace

void estimate_intensity(std::span<const ShoeboxSlice> slices, double gain, Reflection& reflection) {
  BackgroundSum background;
  // The fraction of the reflection that the frames hold, and the same weighted by their flux.
  double recorded = 0, partiality = 0;
  for (const ShoeboxSlice& slice : slices) {
    background += slice.background;
    recorded += slice.partiality;
    partiality += slice.partiality * slice.flux;
  }
  reflection.partiality = static_cast<float>(recorded);
  reflection.flux = recorded > 0 ? static_cast<float>(partiality / recorded) : 1;
  reflection.background = static_cast<float>(gain * background.mean());
  reflection.background_pixels = background.count;

  const double level = background.mean();
  PeakSums sums;
  const auto signal = [&] { return sums.counts - level * sums.ring_background; };
  CountsEstimate fit;
  for (int pass = 0; pass <= kMaxRejections; ++pass) {
    sums = sum_peak(slices);
    reflection.measured_fraction =
        partiality > 0 ? static_cast<float>(sums.profile / partiality) : 0;
    if (std::ranges::any_of(slices, &ShoeboxSlice::is_overloaded)) {
      reflection.failure = Failure::overloaded;
    } else if (reflection.measured_fraction < kMinFractionToFit) {
      reflection.failure = Failure::too_little_measured;
    } else if (background.count < kMinBackgroundPixels) {
      reflection.failure = Failure::no_background;
    }
    if (reflection.failure != Failure::none) return;
    fit = fit_shoebox(slices, background, signal() / sums.profile);
    if (pass == kMaxRejections ||
        !drop_outliers(slices, static_cast<float>(level),
                       static_cast<float>(std::max(fit.value, 0.0)), sums.highest)) {
      break;
    }
  }

  const auto in_adu = [&](double counts, double variance) {
    return Estimate{static_cast<float>(gain * counts), static_cast<float>(square(gain) * variance)};
  };
  const double fraction = reflection.measured_fraction;
  const double unmeasured_sigma = kUnmeasuredError * std::max(1 - fraction, 0.0) * fit.value;
  reflection.profile_fitted = in_adu(
      fit.value * partiality, (fit.variance + square(unmeasured_sigma)) * square(partiality));
  // Summation's variance: the peak's counts, the error of the background under it, and a ring's.
  const double variance = std::max(sums.counts, 1.0F) +
                          square<double>(sums.ring_background) * background.variance() +
                          square(kRingError * level * (sums.ring_background - sums.pixels));
  if (fraction >= kMinFractionToSum) {
    reflection.summed = in_adu(signal() / fraction, variance / square(fraction));
  }
  reflection.foreground_pixels = static_cast<int>(sums.pixels);
  if (signal() > kMinIOverSigmaForCentroid * std::sqrt(variance)) {
    reflection.offset = centroid_offset(slices, level, reflection.predicted.impact.pixels);
  }
}

}  // namespace harker
