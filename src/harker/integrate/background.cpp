#include "harker/integrate/background.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harker/core/statistics.h"
#include "harker/integrate/peak_math.h"

namespace harker {
namespace {

double tail_cut(double level, double sigma) { return HK_BACKGROUND_CUT(level, sigma); }

double poisson_sigma(double mean) { return std::sqrt(std::max(mean, 0.0)); }

BackgroundSum sum_below(std::span<const float> quanta, double cut) {
  BackgroundSum kept;
  for (const float value : quanta) {
    if (value <= cut) kept += {value, 1};
  }
  return kept;
}

}  // namespace

bool is_plausible_background(double quanta, double mean) {
  return quanta <= tail_cut(mean, poisson_sigma(mean));
}

BackgroundSum robust_background(std::span<const float> quanta, std::span<const float> relief) {
  BackgroundSum kept;
  for (int pass = 0; pass < 4; ++pass) {
    const BackgroundSum before = std::exchange(kept, {});
    for (size_t i = 0; i < quanta.size(); ++i) {
      // A ring may be half as strong again here as it is on average.
      const double level = before.mean() * (1.5 * relief[i] - 0.5);
      if (pass == 0 || is_plausible_background(quanta[i], level)) {
        kept += {quanta[i], 1, relief[i] - 1};
      }
    }
    if (kept.count == before.count) break;
  }
  return kept;
}

BackgroundSum robust_background(std::span<float> quanta) {
  BackgroundSum all{0, static_cast<int>(quanta.size())};
  float largest = 0;
  for (const float value : quanta) {
    all.sum += value;
    largest = std::max(largest, value);
  }
  if (is_plausible_background(largest, all.mean())) return all;

  // The lower half shows the real spread, which a slope or a rough gain makes more than Poisson's.
  const auto middle = quanta.begin() + std::ssize(quanta) / 2;
  std::ranges::nth_element(quanta, middle);
  const auto quartile = quanta.begin() + std::ssize(quanta) / 4;
  std::nth_element(quanta.begin(), quartile, middle);
  const double spread = kSigmaPerMad * (*middle - *quartile);
  double level = *middle + 0.5;
  BackgroundSum kept;
  for (int pass = 0; pass < 3; ++pass) {
    kept = sum_below(quanta, tail_cut(level, std::max(poisson_sigma(level), spread)));
    level = kept.mean();
  }
  return kept;
}

}  // namespace harker
