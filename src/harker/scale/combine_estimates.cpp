#include "harker/scale/combine_estimates.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A crossover that no reflection reaches, which leaves profile fitting alone.
constexpr double kNever = 1e9;
// Above this I/sigma, counting noise is under 7% of the intensity.
constexpr double kStrong = 15;
// A sweep with fewer strong reflections has too uncertain a median, and keeps a factor of 1.
constexpr size_t kMinStrong = 20;

bool has_both(const Observation& o) { return o.profile_fitted.exists() && o.summed.exists(); }
double i_over_sigma(const Observation& o) {
  return std::max(o.profile_fitted.value, 0.0F) / std::sqrt(o.profile_fitted.variance);
}

void combine(Observation& o, double crossover) {
  if (!has_both(o)) return;
  const auto w = static_cast<float>(1 / (1 + square(square(i_over_sigma(o) / crossover))));
  o.raw = {w * o.profile_fitted.value + (1 - w) * o.summed.value,
           w * o.profile_fitted.variance + (1 - w) * o.summed.variance};
}

// The sum of |I - mean of the others| / sigma over all observations.
double disagreement(ScaleFit::Sets sets, const ErrorModel& errors) {
  return ordered_sum(sets.size(), 500, 0.0, [&](double& sum, size_t i) {
    const Mean mean = errors.set_variances(sets[i]);
    for (const Observation& o : sets[i]) {
      // Deviations count in the profile fit's sigmas, or summation's larger ones would hide them.
      const double rescale =
          o.profile_fitted.exists() ? std::sqrt(o.raw.variance / o.profile_fitted.variance) : 1;
      if (!o.is_outlier && mean.count > 1) sum += std::abs(mean.deviation_of(o)) * rescale;
    }
  });
}

}  // namespace

void scale_profile_fits_to_sums(std::span<Observation> observations, size_t sweeps) {
  std::vector<std::vector<double>> ratios(sweeps);
  const auto strong = ordered_collect<std::pair<uint32_t, float>>(
      observations.size(), 8192, [&](auto& found, size_t i) {
        const Observation& o = observations[i];
        if (has_both(o) && i_over_sigma(o) > kStrong) {
          found.emplace_back(o.sweep, o.summed.value / o.profile_fitted.value);
        }
      });
  for (const auto& [sweep, ratio] : strong) ratios[sweep].push_back(ratio);
  std::vector<float> factors(sweeps, 1);
  for (size_t n = 0; n < sweeps; ++n) {
    if (ratios[n].size() >= kMinStrong) {
      factors[n] = static_cast<float>(std::clamp(median(ratios[n]), 0.5, 2.0));
    }
  }
  parallel_each(observations.size(), 8192, [&](size_t i) {
    Observation& o = observations[i];
    if (!o.profile_fitted.exists()) return;
    o.profile_fitted = {o.profile_fitted.value * factors[o.sweep],
                        o.profile_fitted.variance * square(factors[o.sweep])};
    o.raw = o.profile_fitted;
  });
}

void combine_estimates(std::span<Observation> observations, double crossover) {
  parallel_each(observations.size(), 8192, [&](size_t i) { combine(observations[i], crossover); });
}

double best_crossover(ScaleFit& fit, ScaleFit::Sets sets, const ErrorModel& errors) {
  const auto refit = [&](double crossover) {
    for (const auto& set : sets) {
      for (Observation& o : set) combine(o, crossover);
    }
    fit.refine(errors);
    return disagreement(sets, errors);
  };
  double best = kNever;
  double lowest = disagreement(sets, errors);
  for (const double crossover : {25.0, 10.0}) {
    const double value = refit(crossover);
    if (value >= lowest) {
      refit(best);
      break;
    }
    lowest = value;
    best = crossover;
  }
  return best;
}

}  // namespace harker
