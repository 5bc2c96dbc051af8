#include "harker/integrate/intensity.h"

#include <algorithm>

namespace harker {
namespace {

constexpr int kLeastBackgroundPixels = 8;
constexpr double kLeastShareToFit = 0.6;
constexpr double kLeastShareToSum = 0.97;
// How wrong the profile may be about the part that was not measured.
constexpr double kUnmeasuredError = 0.25;

// How much a ring's strength varies along it, and along the scan.
constexpr double kRingUnevenness = 0.1;

struct Even {
  float operator()(const PeakPixel& /*pixel*/) const { return 1; }
};

struct Fit {
  double intensity = 0, variance = 0;
};

// Maximum likelihood for Poisson counts, by reweighted least squares (Leslie 1999, Acta Cryst. D55,
// 1696). A negative intensity keeps the weights of zero, so that it is not biased upwards.
template <class Shape>
Fit fit_profile(std::span<const Slice> slices, const BackgroundSum& background, const Shape& shape,
                double start) {
  const auto level = static_cast<float>(background.mean());
  // Where no background pixel counted, the level is still not known to be zero.
  const auto floor = static_cast<float>(std::max(background.mean(), 0.5 / background.count));
  Fit fit{start, 0};
  for (int pass = 0; pass < 6; ++pass) {
    const auto assumed = static_cast<float>(std::max(fit.intensity, 0.0));
    float signal = 0, information = 0, leverage = 0, on_ring = 0;
    for (const Slice& slice : slices) {
      for (const PeakPixel& pixel : slice.peak) {
        const float height = shape(pixel);
        const float weight = pixel.expected / (floor * height + assumed * pixel.expected);
        signal += weight * (pixel.quanta - level * height);
        information += weight * pixel.expected;
        leverage += weight * height;
        if constexpr (!std::is_same_v<Shape, Even>) on_ring += weight * (height - 1);
      }
    }
    fit = {signal / information, 1 / information +
                                     square(leverage / information) * background.variance() +
                                     square(kRingUnevenness * level * on_ring / information)};
    if (square(std::max(fit.intensity, 0.0) - assumed) < 0.05 * fit.variance) break;
  }
  return fit;
}

// Zingers and other crystals' spots: far more than noise and a poor profile together can explain.
template <class Shape>
bool drop_outliers(std::span<Slice> slices, double level, const Shape& shape, double intensity) {
  float highest = 0;
  for (const Slice& slice : slices) {
    for (const PeakPixel& pixel : slice.peak) highest = std::max(highest, pixel.expected);
  }
  const double signal = std::max(intensity, 0.0);
  size_t dropped = 0;
  for (Slice& slice : slices) {
    dropped += std::erase_if(slice.peak, [&](const PeakPixel& pixel) {
      const double expected = level * shape(pixel) + signal * (2 * pixel.expected + 0.3 * highest);
      const double excess = pixel.quanta - expected - 6;
      return excess > 0 && square(excess) > 36 * expected;
    });
  }
  return dropped > 0;
}

struct PeakSums {
  double expected = 0, signal = 0, quanta = 0, raised = 0;
  int pixels = 0;
  std::array<double, 3> moment{};
};

template <class Shape>
PeakSums sum_peak(std::span<const Slice> slices, double level, const Shape& shape) {
  PeakSums sums;
  for (const Slice& slice : slices) {
    for (const PeakPixel& pixel : slice.peak) {
      const double signal = pixel.quanta - level * shape(pixel);
      if constexpr (!std::is_same_v<Shape, Even>) sums.raised += shape(pixel) - 1;
      sums.expected += pixel.expected;
      sums.signal += signal;
      sums.quanta += pixel.quanta;
      sums.moment = {sums.moment[0] + signal * pixel.dx, sums.moment[1] + signal * pixel.dy,
                     sums.moment[2] + signal * slice.dz};
    }
    sums.pixels += static_cast<int>(slice.peak.size());
  }
  return sums;
}

template <class Shape>
void estimate(std::span<Slice> slices, double gain, const Shape& shape, Reflection& reflection) {
  BackgroundSum background;
  double partiality = 0;
  for (const Slice& slice : slices) {
    background += slice.background;
    partiality += slice.partiality;
  }
  reflection.partiality = static_cast<float>(partiality);
  reflection.background = static_cast<float>(gain * background.mean());
  reflection.background_pixels = background.count;

  PeakSums sums;
  Fit fit;
  for (int pass = 0; pass < 3; ++pass) {
    sums = sum_peak(slices, background.mean(), shape);
    reflection.measured_share = partiality > 0 ? static_cast<float>(sums.expected / partiality) : 0;
    if (std::ranges::any_of(slices, &Slice::is_overloaded)) {
      reflection.failure = Failure::overloaded;
    } else if (reflection.measured_share < kLeastShareToFit) {
      reflection.failure = Failure::too_little_measured;
    } else if (background.count < kLeastBackgroundPixels) {
      reflection.failure = Failure::no_background;
    }
    if (reflection.failure != Failure::none) return;
    fit = fit_profile(slices, background, shape, sums.signal / sums.expected);
    if (pass == 2 || !drop_outliers(slices, background.mean(), shape, fit.intensity)) break;
  }

  const auto stored = [&](double quanta, double variance) {
    return Estimate{static_cast<float>(gain * quanta), static_cast<float>(square(gain) * variance)};
  };
  const double share = reflection.measured_share;
  const double guessed = kUnmeasuredError * std::max(1 - share, 0.0) * fit.intensity;
  reflection.fitted =
      stored(fit.intensity * partiality, (fit.variance + square(guessed)) * square(partiality));
  const double variance = std::max(sums.quanta, 1.0) +
                          square(sums.pixels + sums.raised) * background.variance() +
                          square(kRingUnevenness * background.mean() * sums.raised);
  if (share >= kLeastShareToSum) {
    reflection.summed = stored(sums.signal / share, variance / square(share));
  }
  reflection.foreground_pixels = sums.pixels;
  if (sums.signal > 3 * std::sqrt(variance)) {
    for (int k = 0; k < 3; ++k) {
      reflection.offset[k] = static_cast<float>(sums.moment[k] / sums.signal);
    }
  }
}

}  // namespace

void estimate_intensity(std::span<Slice> slices, double gain, Reflection& reflection,
                        const Relief& relief) {
  relief.values == nullptr ? estimate(slices, gain, Even(), reflection)
                           : estimate(slices, gain, relief, reflection);
}

}  // namespace harker
