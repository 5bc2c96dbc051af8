#include "harker/model/sigma_a.h"

#include "harker/core/parallel.h"
#include "harker/core/scalar_search.h"

namespace harker {
namespace {

// The limits keep a gradient for a useless model, and a variance of 0.01 for a perfect one.
constexpr double kMinSigmaA = 0.01, kMaxSigmaA = 0.995;

// `plain` has a sigma-A of 1, and only the measurement's variance.
LikelihoodWeights with_sigma_a(const LikelihoodWeights& plain, double sigma_a) {
  return {plain.observed, plain.calculated * sigma_a, plain.variance + 1 - square(sigma_a)};
}

// Finds the zero of d(LLG) / d(sigma-A), by bisection in ln(1 - sigma-A^2).
double likeliest_sigma_a(std::span<const Amplitude> rows, std::span<const double> calculated,
                         std::span<const LikelihoodWeights> plain) {
  const auto sigma_a_of = [](double log_variance) { return std::sqrt(1 - std::exp(log_variance)); };
  const auto gains_with_sigma_a = [&](double log_variance) {
    const double sigma_a = sigma_a_of(log_variance);
    const double slope = ordered_sum(rows.size(), 256, 0.0, [&](double& sum, size_t i) {
      if (rows[i].is_free) return;
      const Rice rice = with_sigma_a(plain[i], sigma_a).rice(rows[i], calculated[i]);
      sum +=
          rice.by_calculated * calculated[i] * plain[i].calculated - 2 * sigma_a * rice.by_variance;
    });
    return slope > 0;
  };
  const Bracket range{std::log(1 - square(kMaxSigmaA)), std::log(1 - square(kMinSigmaA))};
  return sigma_a_of(bisect(range, 8, gains_with_sigma_a).middle());
}

}  // namespace

std::vector<size_t> sigma_a_shells(size_t count) {
  constexpr size_t kMinPerShell = 200;
  std::vector<size_t> starts{0};
  for (size_t size = kMinPerShell; starts.back() + 2 * size <= count;
       size = std::min(size * 3 / 2, std::max(2 * kMinPerShell, count / 16))) {
    starts.push_back(starts.back() + size);
  }
  starts.push_back(count);
  return starts;
}

std::vector<LikelihoodWeights> likelihood_weights(std::span<const Amplitude> rows,
                                                  std::span<const double> calculated,
                                                  std::span<const double> anisotropy) {
  const auto mean_square = [&](const auto& amplitude) {
    return smoothed_means(rows, [&](size_t i) { return square(amplitude(i) / anisotropy[i]); });
  };
  std::vector<double> mean_fo2, mean_fc2;
  side_by_side({[&] { mean_fo2 = mean_square([&](size_t i) { return rows[i].f; }); },
                [&] { mean_fc2 = mean_square([&](size_t i) { return calculated[i]; }); }});
  std::vector<LikelihoodWeights> weights(rows.size());
  const std::vector<size_t> starts = sigma_a_shells(rows.size());
  const size_t shells = starts.size() - 1;
  std::vector<double> sigma_a(shells), centres(shells);
  parallel_for(shells, [&](size_t n) {
    const size_t first = starts[n], count = starts[n + 1] - first;
    for (size_t i = first; i < first + count; ++i) {
      const double observed = 1 / (std::sqrt(mean_fo2[i]) * anisotropy[i]);
      weights[i] = {observed, 1 / (std::sqrt(mean_fc2[i]) * anisotropy[i]),
                    (rows[i].is_centric ? 1 : 2) * square(rows[i].sigma * observed)};
    }
    sigma_a[n] = likeliest_sigma_a(rows.subspan(first, count), calculated.subspan(first, count),
                                   std::span(weights).subspan(first, count));
    centres[n] = rows[first + count / 2].s2;
  });
  parallel_each(rows.size(), 1024, [&](size_t i) {
    const auto above =
        static_cast<size_t>(std::ranges::upper_bound(centres, rows[i].s2) - centres.begin());
    const size_t low = std::max<size_t>(above, 1) - 1, high = std::min(above, shells - 1);
    const double t = low == high ? 0 : (rows[i].s2 - centres[low]) / (centres[high] - centres[low]);
    weights[i] = with_sigma_a(weights[i], std::lerp(sigma_a[low], sigma_a[high], t));
  });
  return weights;
}

}  // namespace harker
