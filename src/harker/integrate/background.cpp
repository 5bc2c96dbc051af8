#include "harker/integrate/background.h"

#include <climits>
#include <utility>

#include "harker/core/statistics.h"
#include "harker/integrate/peak_math.h"

namespace harker {
namespace {

// A ring may be half as strong again in one place as it is on average.
constexpr double kMaxRingFactor = 1.5;
// A still's pixel is an outlier beyond so many standard deviations plus so many counts. The counts
// keep single photons in a background of almost none.
constexpr double kClipSigmas = 4, kClipCounts = 2;

double poisson_sigma(double mean) { return std::sqrt(std::max(mean, 0.0)); }

}  // namespace

bool is_plausible_background(double counts, double mean) {
  return counts <= HK_BACKGROUND_CUT(mean, poisson_sigma(mean));
}

BackgroundSum robust_background(std::span<float> counts) {
  BackgroundSum all{0, static_cast<int>(counts.size())};
  float largest = 0;
  for (const float value : counts) {
    all.sum += value;
    largest = std::max(largest, value);
  }
  if (is_plausible_background(largest, all.mean())) return all;

  // The lower half shows the real spread, which a slope or a rough gain makes more than Poisson's.
  const auto middle = counts.begin() + std::ssize(counts) / 2;
  std::ranges::nth_element(counts, middle);
  const auto quartile = counts.begin() + std::ssize(counts) / 4;
  std::nth_element(counts.begin(), quartile, middle);
  const double spread = kSigmaPerMad * (*middle - *quartile);
  const ClippedPixels kept = clip_outliers<float>(counts, 3, [&](const ClippedPixels& last) {
    const double level = last.count > 0 ? last.mean() : *middle + 0.5;
    const double cut = HK_BACKGROUND_CUT(level, std::max(poisson_sigma(level), spread));
    return [cut](double value) { return value <= cut; };
  });
  return {kept.sum, kept.count};
}

// Each pixel has its own cut here, which clip_outliers cannot give.
BackgroundSum robust_background(std::span<const float> counts,
                                std::span<const float> ring_background) {
  BackgroundSum kept;
  for (int pass = 0; pass < 4; ++pass) {
    const BackgroundSum last = std::exchange(kept, {});
    for (size_t i = 0; i < counts.size(); ++i) {
      const double factor = kMaxRingFactor * ring_background[i] - (kMaxRingFactor - 1);
      if (pass == 0 || is_plausible_background(counts[i], last.mean() * factor)) {
        kept += {counts[i], 1, ring_background[i] - 1};
      }
    }
    if (kept.count == last.count) break;
  }
  return kept;
}

MeasuredBackground measure_background(std::span<const double> counts) {
  double mean = 0, limit = HUGE_VAL;
  const ClippedPixels kept = clip_outliers(counts, INT_MAX, [&](const ClippedPixels& last) {
    if (last.count > 0) {
      mean = last.mean();
      limit =
          std::min(limit, kClipSigmas * std::sqrt(std::max(last.variance(), mean)) + kClipCounts);
    }
    return [mean, limit](double value) { return std::abs(value - mean) <= limit; };
  });
  // The measured variance is noisy, with a relative error of sqrt(2 / n). It replaces Poisson's
  // only where it is more than three such errors, and three counts in all, above it.
  const double n = kept.count, poisson = std::max(kept.mean(), 0.0);
  const bool is_poisson = kept.variance() < poisson * (1 + 3 * std::sqrt(2 / n)) + 3 / n;
  return {kept.mean(), is_poisson ? poisson : kept.variance(), kept.count};
}

}  // namespace harker
