#include "harker/scale/blend.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr double kNever = 1e9;
constexpr double kStrong = 15;

bool has_both(const Observation& o) { return o.fitted.exists() && o.summed.exists(); }
double strength(const Observation& o) {
  return std::max(o.fitted.value, 0.0F) / std::sqrt(o.fitted.variance);
}

void blend(Observation& o, double crossover) {
  if (!has_both(o)) return;
  const auto w = static_cast<float>(1 / (1 + square(square(strength(o) / crossover))));
  o.raw = {w * o.fitted.value + (1 - w) * o.summed.value,
           w * o.fitted.variance + (1 - w) * o.summed.variance};
}

// The sum of the deviations, in standard deviations.
double disagreement(ScaleFit::Sets sets, const ErrorModel& errors) {
  return ordered_sum(sets.size(), 500, 0.0, [&](double& sum, size_t i) {
    const Mean mean = errors.weigh(sets[i]);
    for (const Observation& o : sets[i]) {
      // A sum's larger variance must not excuse it.
      const double excuse = o.fitted.exists() ? std::sqrt(o.raw.variance / o.fitted.variance) : 1;
      if (!o.is_outlier && mean.count > 1) sum += std::abs(mean.deviation_of(o)) * excuse;
    }
  });
}

}  // namespace

void level_estimates(std::span<Observation> observations, size_t sweeps) {
  std::vector<std::vector<double>> ratios(sweeps);
  const auto strong = ordered_collect<std::pair<uint32_t, float>>(
      observations.size(), 8192, [&](auto& found, size_t i) {
        const Observation& o = observations[i];
        if (has_both(o) && strength(o) > kStrong) {
          found.emplace_back(o.sweep, o.summed.value / o.fitted.value);
        }
      });
  for (const auto& [sweep, ratio] : strong) ratios[sweep].push_back(ratio);
  std::vector<float> factors(sweeps, 1);
  for (size_t n = 0; n < sweeps; ++n) {
    if (ratios[n].size() >= 20) {
      factors[n] = static_cast<float>(std::clamp(median(ratios[n]), 0.5, 2.0));
    }
  }
  parallel_each(observations.size(), 8192, [&](size_t i) {
    Observation& o = observations[i];
    if (!o.fitted.exists()) return;
    o.fitted = {o.fitted.value * factors[o.sweep], o.fitted.variance * square(factors[o.sweep])};
    o.raw = o.fitted;
  });
}

void blend_estimates(std::span<Observation> observations, double crossover) {
  parallel_each(observations.size(), 8192, [&](size_t i) { blend(observations[i], crossover); });
}

double best_crossover(ScaleFit& fit, ScaleFit::Sets sets, const ErrorModel& errors) {
  const auto refit = [&](double crossover) {
    for (const auto& set : sets) {
      for (Observation& o : set) blend(o, crossover);
    }
    fit.refine(errors);
    return disagreement(sets, errors);
  };
  double best = kNever;
  double least = disagreement(sets, errors);
  for (const double crossover : {25.0, 10.0}) {
    const double value = refit(crossover);
    if (value >= least) {
      refit(best);
      break;
    }
    least = value;
    best = crossover;
  }
  return best;
}

}  // namespace harker
