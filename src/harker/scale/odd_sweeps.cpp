#include "harker/scale/odd_sweeps.h"

#include <utility>

#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

constexpr size_t kLeastPairs = 50;
// In normalised intensity: a noisier mean says too little.
constexpr double kGreatestSigma = 0.5;

// A plain mean, since weights and rejections have already taken sides.
struct Sum {
  double value = 0, variance = 0, count = 0;
  void add(const Sum& s, double sign = 1) {
    *this = {value + sign * s.value, variance + sign * s.variance, count + sign * s.count};
  }
};

struct Agreement {
  Correlation correlation;
  double noise = 0, sum = 0, squares = 0;

  void add(const Sum& a, const Sum& b) {
    if (std::min(a.count, b.count) < 0.5 ||
        std::max(a.variance / square(a.count), b.variance / square(b.count)) >
            square(kGreatestSigma)) {
      return;
    }
    const auto tamed = [&](const Sum& s) {
      const double value = std::asinh(s.value / s.count);
      noise += s.variance / (square(s.count) + square(s.value));
      sum += value;
      squares += square(value);
      return value;
    };
    correlation.add(tamed(a), tamed(b));
  }
  Agreement& operator+=(const Agreement& other) {
    correlation += other.correlation;
    noise += other.noise;
    sum += other.sum;
    squares += other.squares;
    return *this;
  }
  double value() const {
    if (correlation.count() < kLeastPairs) return kNotMeasured;
    const double spread = squares - square(sum) / (2 * static_cast<double>(correlation.count()));
    return std::min(correlation.value() / std::max(1 - noise / spread, 0.3), 1.0);
  }
};

// Of each sweep with the mean of the others, one sweep aside.
std::vector<Agreement> agreements(const ScaleResult& scaled, const ResolutionTrend& trend,
                                  size_t aside) {
  std::vector<Agreement> all(scaled.frames.size());
  std::vector<Sum> sums(all.size());
  for (const size_t i : spread_indices(scaled.equivalents.size(), 20000)) {
    const auto set = scaled.equivalents[i];
    const double mean = trend.at(set.front().s2);
    Sum total;
    for (const Observation& o : set) {
      if (o.sweep == aside) continue;
      const Sum one{o.scaled() / mean, o.raw.variance / square(o.scale * mean), 1};
      sums[o.sweep].add(one);
      total.add(one);
    }
    for (const Observation& o : set) {
      const Sum own = std::exchange(sums[o.sweep], {});
      Sum others = total;
      others.add(own, -1);
      all[o.sweep].add(own, others);
    }
  }
  return all;
}

}  // namespace

std::optional<OddSweep> find_odd_sweep(const ScaleResult& scaled) {
  const size_t count = scaled.frames.size();
  if (count < 2) return std::nullopt;
  const auto observations = scaled.equivalents.observations();
  std::vector<ResolutionTrend::Point> points;
  for (const size_t i : spread_indices(observations.size(), 40000)) {
    points.push_back(
        {observations[i].s2, observations[i].scaled(), std::sqrt(observations[i].variance)});
  }
  const ResolutionTrend trend(std::move(points));
  const std::vector<Agreement> all = agreements(scaled, trend, count);
  const size_t worst = std::ranges::min_element(
                           all, {}, [](const Agreement& a) { return std::fmin(a.value(), 2); }) -
                       all.begin();
  Agreement rest;
  for (const Agreement& a : agreements(scaled, trend, worst)) rest += a;
  const OddSweep odd{worst, all[worst].value(), rest.value()};
  const double error =
      (1 - square(odd.cc)) / std::sqrt(static_cast<double>(all[worst].correlation.count()));
  const double allowed = count == 2 ? 0.4 : 0.1 + 3 * (1 - odd.others_cc);
  return 1 - odd.cc - 3 * error > allowed ? std::optional(odd) : std::nullopt;
}

}  // namespace harker
