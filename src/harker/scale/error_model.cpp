#include "harker/scale/error_model.h"

#include <algorithm>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"
#include "harker/core/scalar_search.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A normal error passes this twice in 10^9, so even the largest data sets lose nothing by chance.
constexpr double kOutlierSigmas = 6;
// Fewer deviations than this give their spread to no better than 13%.
constexpr double kMinDeviations = 30;
// The range of b that is searched: an ISa from 1.25 to 333, if a is 1.
constexpr double kMinB = 0.003, kMaxB = 0.8;
// A photon adds 1 to the variance of summation, and this much more to a weak profile fit's.
constexpr double kFitExcess = 0.4;
constexpr int kBins = 12;

// The counting variance that the observation would have had at this intensity. The variance v, its
// signal part s and its background part B obey B = (v - s) (1 - excess s / v), which is solved
// first for B, and then for v at the new s.
struct CountingVariance {
  explicit CountingVariance(const Observation& o)
      : excess(o.profile_fitted.exists() ? kFitExcess : 0) {
    const double own = std::max(o.raw.value, 0.0F) * o.variance_per_count;
    const double signal_fraction = std::min(own / o.raw.variance, 1.0);
    background = std::max(o.raw.variance * (1 - signal_fraction) * (1 - excess * signal_fraction),
                          square(0.5 * o.variance_per_count));
    per_intensity = o.variance_per_count * (signal_fraction < 1 ? 1 : o.raw.variance / own);
  }

  double at(double intensity) const {
    const double signal = std::max(intensity, 0.0) * per_intensity;
    const double middle = (background + (1 + excess) * signal) / 2;
    return middle + std::sqrt(square(middle) - excess * square(signal));
  }

  double excess, background, per_intensity;
};

// What the trials of b need of an observation that is no outlier, on the common scale.
struct ScaledObservation {
  explicit ScaledObservation(const Observation& o)
      : value(o.scaled()), variance(o.raw.variance / square<double>(o.scale)), counting(o) {
    counting.background /= square<double>(o.scale);
    counting.per_intensity /= o.scale;
  }

  double value, variance;
  CountingVariance counting;
};

// The sets with two or more of those, one after another.
struct ScaledSets {
  explicit ScaledSets(std::span<const std::span<Observation>> sets) {
    const auto kept =
        ordered_collect<std::pair<size_t, size_t>>(sets.size(), 256, [&](auto& found, size_t i) {
          const auto count = std::ranges::count(sets[i], false, &Observation::is_outlier);
          if (count >= 2) found.emplace_back(i, count);
        });
    for (size_t end = 0; const auto& [set, count] : kept) ends.push_back(end += count);
    observations.resize(ends.empty() ? 0 : ends.back());
    parallel_each(kept.size(), 256, [&](size_t i) {
      for (size_t next = ends[i] - kept[i].second; const Observation& o : sets[kept[i].first]) {
        if (!o.is_outlier) observations[next++] = ScaledObservation(o);
      }
    });
  }

  std::span<const ScaledObservation> operator[](size_t i) const {
    return observations.span().first(ends[i]).subspan(i > 0 ? ends[i - 1] : 0);
  }

  Scratch<ScaledObservation> observations;
  std::vector<size_t> ends;
};

// Sums for the mean absolute deviation, in bins of log(1 + I/sigma).
struct Spreads {
  std::array<double, kBins> sum{}, count{};

  Spreads& operator+=(const Spreads& other) {
    for (int i = 0; i < kBins; ++i) {
      sum[i] += other.sum[i];
      count[i] += other.count[i];
    }
    return *this;
  }
};

// The a that goes with a trial value of b, and the variance of ln(spread) over the bins.
struct Trial {
  double a = 1, unevenness = 0;
  double count = 0;

  bool operator<(const Trial& other) const { return unevenness < other.unevenness; }
};

// The means are those of ErrorModel::set_variances, with a = 1.
void add_deviations(std::span<const ScaledObservation> set, double b, double rough_a,
                    Spreads& spreads) {
  double total = 0;
  const auto mean_with = [&](const auto& variance) {
    double sum = total = 0;
    for (const ScaledObservation& o : set) {
      const double weight = 1 / variance(o);
      total += weight;
      sum += weight * o.value;
    }
    return sum / total;
  };
  double mean = mean_with([&](const auto& o) { return o.variance + square(b * o.value); });
  // A deviation's variance must be the one that weighted the mean.
  double before = mean;
  const auto variance_of = [&](const auto& o) {
    return o.counting.at(before) + square(b * before);
  };
  for (int pass = 0; pass < 2; ++pass) {
    before = mean;
    mean = mean_with(variance_of);
  }
  for (const ScaledObservation& o : set) {
    const double counting = o.counting.at(mean), variance = variance_of(o);
    const auto i_over_sigma = static_cast<float>(std::max(mean, 0.0) / std::sqrt(counting));
    const int bin = std::min(static_cast<int>(1.3F * std::log2(1 + i_over_sigma)), kBins - 1);
    const double sigma = std::sqrt(std::max(variance - 1 / total, 1e-6 * variance));
    spreads.sum[bin] += std::min(std::abs(o.value - mean) / sigma, 4 * rough_a);
    ++spreads.count[bin];
  }
}

Trial try_b(const ScaledSets& sets, double b, double rough_a) {
  const Spreads spreads = ordered_sum(sets.ends.size(), 200, Spreads(), [&](Spreads& s, size_t i) {
    add_deviations(sets[i], b, rough_a, s);
  });
  // The weak bins hold most of the data, but only the strong ones determine b, so a bin's weight
  // grows more slowly than its count. A normal sigma is sqrt(pi / 2) mean absolute deviations.
  double weights = 0, logs = 0, squares = 0, count = 0;
  for (int i = 0; i < kBins; ++i) {
    if (spreads.count[i] < 4 || spreads.sum[i] <= 0) continue;
    const double weight = std::min(spreads.count[i], 20 * std::sqrt(spreads.count[i]));
    const double log_sigma = std::log(spreads.sum[i] / spreads.count[i] * std::sqrt(kPi / 2));
    weights += weight;
    logs += weight * log_sigma;
    squares += weight * square(log_sigma);
    count += spreads.count[i];
  }
  if (weights == 0) return {};
  // A slight pull towards a = 1 decides where all the data are of one strength.
  return {std::exp(logs / weights), squares / weights - 0.98 * square(logs / weights), count};
}

// A smaller b adds about 1% to the sigmas of even the strongest reflections.
double smallest_visible_b(std::span<const std::span<Observation>> sets) {
  std::vector<double> signals;
  for (const auto& set : sets) signals.push_back(set[0].raw.value / std::sqrt(set[0].raw.variance));
  return std::max(0.15 / std::max(quantile(std::move(signals), 0.997), 5.0), kMinB);
}

}  // namespace

Mean ErrorModel::set_variances(std::span<Observation> equivalents) const {
  for (Observation& o : equivalents) {
    o.variance = static_cast<float>((o.raw.variance + square(b * o.raw.value)) / square(o.scale));
  }
  Mean mean = Mean::of(equivalents);
  for (int pass = 0; pass < 2; ++pass) {
    for (Observation& o : equivalents) {
      const double expected = mean.value * o.scale;
      o.variance = static_cast<float>(square(a / o.scale) *
                                      (CountingVariance(o).at(expected) + square(b * expected)));
    }
    mean = Mean::of(equivalents);
  }
  return mean;
}

std::optional<ErrorModel> fit_error_model(std::span<const std::span<Observation>> sets,
                                          const ErrorModel& start) {
  const ScaledSets scaled(sets);
  if (try_b(scaled, start.b, start.a).count < kMinDeviations) return std::nullopt;
  const double floor = smallest_visible_b(sets);
  const auto [log_b, best] = golden_section({std::log(floor), std::log(kMaxB)}, 11, [&](double x) {
    return try_b(scaled, std::exp(x), start.a);
  });
  return ErrorModel{best.a, std::exp(log_b), std::exp(log_b) < 1.1 * floor};
}

void reject_outliers(std::span<Observation> equivalents, const ErrorModel& errors) {
  for (Observation& o : equivalents) o.is_outlier = false;
  for (Mean mean = errors.set_variances(equivalents); mean.count >= 2;
       mean = errors.set_variances(equivalents)) {
    const auto distance = [&](const Observation& o) {
      return o.is_outlier ? 0 : std::abs(mean.deviation_of(o));
    };
    Observation& worst = *std::ranges::max_element(equivalents, {}, distance);
    const double sigmas = distance(worst);
    if (sigmas <= kOutlierSigmas) return;
    if (mean.count == 2) {
      for (Observation& o : equivalents) o.variance *= static_cast<float>(square(sigmas));
      return;
    }
    worst.is_outlier = true;
  }
}

}  // namespace harker
