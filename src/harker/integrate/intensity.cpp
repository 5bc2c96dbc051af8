#include "harker/integrate/intensity.h"

#include <algorithm>

#include "harker/integrate/peak_sums.h"

namespace harker {
namespace {

constexpr int kLeastBackgroundPixels = 8;
constexpr double kLeastShareToFit = 0.6;
constexpr double kLeastShareToSum = 0.97;
// How wrong the profile may be about the part that was not measured.
constexpr double kUnmeasuredError = 0.25;

// The fit has converged when its shift is under sqrt(0.05) = 0.22 standard deviations.
constexpr ProfileFitRule kSweepFit{.max_cycles = 6, .tolerance = 0.05};

CountsEstimate fit_shoebox(std::span<const Slice> slices, const BackgroundSum& background,
                           double start) {
  // Where no background pixel counted, the level is still not known to be zero.
  const auto floor = static_cast<float>(std::max(background.mean(), 0.5 / background.count));
  return fit_profile<float>(start, {background.mean(), background.variance()}, kSweepFit,
                            [&](float intensity) { return weigh_peak(slices, floor, intensity); });
}

// The observed centroid's offset from the prediction.
std::array<float, 3> offset_of(std::span<const Slice> slices, double level, const Pixels& centre) {
  double total = 0;
  std::array<double, 3> moment{};
  for (const Slice& slice : slices) {
    double sum = 0;
    for (int y = slice.peak.y0, i = 0; i < slice.size(); ++y) {
      double in_row = 0;
      for (int x = slice.peak.x0; x < slice.peak.x1; ++x, ++i) {
        const double under = level * (slice.is_on_ring ? slice.heights()[i] : 1);
        const double signal = slice.expected()[i] > 0 ? slice.quanta()[i] - under : 0;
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

void estimate_intensity(std::span<const Slice> slices, double gain, Reflection& reflection) {
  BackgroundSum background;
  double partiality = 0;
  for (const Slice& slice : slices) {
    background += slice.background;
    partiality += slice.partiality;
  }
  reflection.partiality = static_cast<float>(partiality);
  reflection.background = static_cast<float>(gain * background.mean());
  reflection.background_pixels = background.count;

  const double level = background.mean();
  PeakSums sums;
  const auto signal = [&] { return sums.quanta - level * sums.heights; };
  CountsEstimate fit;
  for (int pass = 0; pass < 3; ++pass) {
    sums = sum_peak(slices);
    reflection.measured_share = partiality > 0 ? static_cast<float>(sums.expected / partiality) : 0;
    if (std::ranges::any_of(slices, &Slice::is_overloaded)) {
      reflection.failure = Failure::overloaded;
    } else if (reflection.measured_share < kLeastShareToFit) {
      reflection.failure = Failure::too_little_measured;
    } else if (background.count < kLeastBackgroundPixels) {
      reflection.failure = Failure::no_background;
    }
    if (reflection.failure != Failure::none) return;
    fit = fit_shoebox(slices, background, signal() / sums.expected);
    if (pass == 2 || !drop_outliers(slices, static_cast<float>(level),
                                    static_cast<float>(std::max(fit.value, 0.0)), sums.highest)) {
      break;
    }
  }

  const auto stored = [&](double quanta, double variance) {
    return Estimate{static_cast<float>(gain * quanta), static_cast<float>(square(gain) * variance)};
  };
  const double share = reflection.measured_share;
  const double guessed = kUnmeasuredError * std::max(1 - share, 0.0) * fit.value;
  reflection.fitted =
      stored(fit.value * partiality, (fit.variance + square(guessed)) * square(partiality));
  const double variance = std::max(sums.quanta, 1.0F) +
                          square<double>(sums.heights) * background.variance() +
                          square(kRingError * level * (sums.heights - sums.pixels));
  if (share >= kLeastShareToSum) {
    reflection.summed = stored(signal() / share, variance / square(share));
  }
  reflection.foreground_pixels = static_cast<int>(sums.pixels);
  if (signal() > 3 * std::sqrt(variance)) {
    reflection.offset = offset_of(slices, level, reflection.predicted.impact.pixels);
  }
}

}  // namespace harker
