#include "harker/scale/outlier_sweeps.h"

#include <utility>

#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

// A correlation of fewer pairs has a standard error that may exceed 0.14.
constexpr size_t kMinPairs = 50;
// A mean with a larger sigma, in normalised intensity, is mostly noise and is left out.
constexpr double kMaxSigma = 0.5;
// A sweep is an outlier if its 1 - CC, less three standard errors, exceeds a margin plus a multiple
// of the other sweeps' 1 - CC. Two sweeps have no others to compare with, and get a wider margin.
constexpr double kMargin = 0.1, kTimesOthers = 3, kMarginOfTwo = 0.4;

// Sums for an unweighted mean, since the weights and outlier flags of scaling favour the majority.
struct IntensitySum {
  double value = 0, variance = 0, count = 0;
  void add(const IntensitySum& s, double sign = 1) {
    *this = {value + sign * s.value, variance + sign * s.variance, count + sign * s.count};
  }
};

// The correlation of asinh(normalised intensity), which a few strong reflections cannot dominate,
// divided by the fraction of the variance that is not counting noise.
struct SweepCorrelation {
  Correlation correlation;
  double noise = 0, sum = 0, squares = 0;

  void add(const IntensitySum& a, const IntensitySum& b) {
    if (std::min(a.count, b.count) < 0.5 ||
        std::max(a.variance / square(a.count), b.variance / square(b.count)) > square(kMaxSigma)) {
      return;
    }
    const auto compressed = [&](const IntensitySum& s) {
      const double value = std::asinh(s.value / s.count);
      noise += s.variance / (square(s.count) + square(s.value));
      sum += value;
      squares += square(value);
      return value;
    };
    correlation.add(compressed(a), compressed(b));
  }
  SweepCorrelation& operator+=(const SweepCorrelation& other) {
    correlation += other.correlation;
    noise += other.noise;
    sum += other.sum;
    squares += other.squares;
    return *this;
  }
  double value() const {
    if (correlation.count() < kMinPairs) return kNotMeasured;
    const double spread = squares - square(sum) / (2 * static_cast<double>(correlation.count()));
    return std::min(correlation.value() / std::max(1 - noise / spread, 0.3), 1.0);
  }
};

// The correlation of each sweep with the mean of the others, leaving out the sweep `aside`.
std::vector<SweepCorrelation> sweep_correlations(const ScaleResult& scaled,
                                                 const ResolutionTrend& trend, size_t aside) {
  std::vector<SweepCorrelation> all(scaled.frames.size());
  std::vector<IntensitySum> sums(all.size());
  for (const size_t i : spread_indices(scaled.equivalents.size(), 20000)) {
    const auto set = scaled.equivalents[i];
    const double mean = trend.at(set.front().s2);
    IntensitySum total;
    for (const Observation& o : set) {
      if (o.sweep == aside) continue;
      const IntensitySum one{o.scaled() / mean, o.raw.variance / square(o.scale * mean), 1};
      sums[o.sweep].add(one);
      total.add(one);
    }
    for (const Observation& o : set) {
      const IntensitySum own = std::exchange(sums[o.sweep], {});
      IntensitySum others = total;
      others.add(own, -1);
      all[o.sweep].add(own, others);
    }
  }
  return all;
}

}  // namespace

std::optional<OutlierSweep> find_outlier_sweep(const ScaleResult& scaled) {
  const size_t count = scaled.frames.size();
  if (count < 2) return std::nullopt;
  const auto observations = scaled.equivalents.observations();
  std::vector<ResolutionTrend::Point> points;
  for (const size_t i : spread_indices(observations.size(), 40000)) {
    points.push_back(
        {observations[i].s2, observations[i].scaled(), std::sqrt(observations[i].variance)});
  }
  const ResolutionTrend trend(std::move(points));
  const std::vector<SweepCorrelation> all = sweep_correlations(scaled, trend, count);
  const size_t worst =
      std::ranges::min_element(all, {},
                               [](const SweepCorrelation& a) { return std::fmin(a.value(), 2); }) -
      all.begin();
  SweepCorrelation rest;
  for (const SweepCorrelation& a : sweep_correlations(scaled, trend, worst)) rest += a;
  const OutlierSweep outlier{worst, all[worst].value(), rest.value()};
  const double error =
      (1 - square(outlier.cc)) / std::sqrt(static_cast<double>(all[worst].correlation.count()));
  const double allowed =
      count == 2 ? kMarginOfTwo : kMargin + kTimesOthers * (1 - outlier.others_cc);
  return 1 - outlier.cc - 3 * error > allowed ? std::optional(outlier) : std::nullopt;
}

}  // namespace harker
