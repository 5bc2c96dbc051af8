#include "harker/symmetry/normalised.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

// The 1/d^2 out to which <I/sigma> is high enough for correlations to show symmetry and not noise.
// A fifth of the data is always taken, so that weak data are still tested.
double signal_limit(std::span<const Observation> observations, const std::vector<size_t>& sample) {
  constexpr double kMinIOverSigma = 2;
  constexpr size_t kMaxObservations = 60000;  // more would only cost time
  const auto points =
      sorted_by(ordered_collect<ResolutionTrend::Point>(
                    sample.size(), 2048,
                    [&](auto& found, size_t i) {
                      const Observation& o = observations[sample[i]];
                      found.push_back({o.s2, o.raw.value / std::sqrt(o.raw.variance), 1});
                    }),
                &ResolutionTrend::Point::s2);
  const ResolutionTrend i_over_sigma(points);
  const auto nth = [&](size_t n) { return points[n].s2; };
  const size_t max_count =
      std::min(sample.size(), sample.size() * kMaxObservations / observations.size() + 1);
  size_t count = std::min(sample.size() / 5 + 1, max_count);
  while (count < max_count && i_over_sigma.at(nth(count)) >= kMinIOverSigma) ++count;
  return nth(count - 1);
}

}  // namespace

std::vector<ESquared> normalise(std::span<const Observation> observations, const Scan& scan) {
  if (observations.empty()) return {};
  const std::vector<size_t> sample = spread_indices(observations.size(), 40000);
  const ResolutionTrend trend(
      ordered_collect<ResolutionTrend::Point>(sample.size(), 2048, [&](auto& found, size_t i) {
        const Observation& o = observations[sample[i]];
        found.push_back({o.s2, o.raw.value, std::sqrt(o.raw.variance)});
      }));
  const double limit = signal_limit(observations, sample);
  std::vector<ESquared> intensities;
  reserve_in_parallel(intensities, observations.size());
  intensities.resize(observations.size());
  parallel_each(observations.size(), 8192, [&](size_t i) {
    const Observation& o = observations[i];
    const auto mean = static_cast<float>(trend.at(o.s2));
    intensities[i] = {o.hkl, o.raw.value / mean, std::sqrt(o.raw.variance) / mean, o.s2 <= limit};
  });

  // A rough scale along the scan, from blocks large enough for their means to be good to 5%.
  const int with_signal = ordered_sum(intensities.size(), 8192, 0, [&](int& count, size_t i) {
    count += intensities[i].has_signal ? 1 : 0;
  });
  constexpr int kMinPerBlock = 600, kMaxBlocks = 40;
  const int blocks = std::clamp(with_signal / kMinPerBlock, 1, kMaxBlocks);
  const auto block_of = [&](const Observation& o) {
    return std::clamp(static_cast<int>((o.z - scan.z_begin()) * blocks / scan.frames.count()), 0,
                      blocks - 1);
  };
  // Ten imagined observations of 1 keep a nearly empty block's scale near 1.
  std::vector<double> sums(blocks, 10), counts(blocks, 10);
  for (const auto& [block, value] : ordered_collect<std::pair<int, float>>(
           observations.size(), 8192, [&](auto& found, size_t i) {
             if (intensities[i].has_signal) {
               found.emplace_back(block_of(observations[i]), intensities[i].value);
             }
           })) {
    sums[block] += std::clamp(value, -1.0F, 15.0F);
    ++counts[block];
  }
  parallel_each(observations.size(), 8192, [&](size_t i) {
    const int block = block_of(observations[i]);
    const auto scale = static_cast<float>(std::max(sums[block] / counts[block], 0.05));
    intensities[i].value /= scale;
    intensities[i].sigma /= scale;
  });
  return intensities;
}

std::vector<ESquared> normalise(const MergedData& data) {
  const ReciprocalBasis basis = data.cell.reciprocal_basis();
  std::vector<Observation> observations;
  for (const MergedReflection& r : data.reflections) {
    const Measured& f = r.amplitude;
    const auto [value, sigma] = std::isfinite(r.intensity.value)
                                    ? r.intensity
                                    : Measured{square(f.value), 2 * f.value * f.sigma};
    if (!std::isfinite(value)) continue;
    observations.push_back(
        {.hkl = r.hkl,
         .s2 = static_cast<float>((basis * r.hkl.real()).length_squared()),
         .raw = {static_cast<float>(value),
                 static_cast<float>(square(std::fmax(sigma, 1e-3 * std::abs(value) + 1e-6)))}});
  }
  return normalise(observations, {{1, 1}});
}

void reindex(std::vector<ESquared>& intensities, const BasisChange& change) {
  parallel_each(intensities.size(), 8192, [&](size_t i) {
    intensities[i].hkl = change.apply(intensities[i].hkl).value_or(Miller{});
  });
  std::erase_if(intensities, [](const ESquared& n) { return n.hkl.is_origin(); });
}

std::vector<ESquared> merge_equivalents(const LaueGroup& laue,
                                        std::span<const ESquared> intensities) {
  constexpr int kPlaceBits = 28;
  auto keys = ordered_collect<uint64_t>(intensities.size(), 8192, [&](auto& found, size_t i) {
    found.push_back(laue.representative(intensities[i].hkl).key() << kPlaceBits | i);
  });
  parallel_sort(keys);
  std::vector<ESquared> merged;
  for (size_t i = 0; i < keys.size();) {
    const uint64_t key = keys[i] >> kPlaceBits;
    double weights = 0, sum = 0;
    bool has_signal = false;
    for (; i < keys.size() && keys[i] >> kPlaceBits == key; ++i) {
      const ESquared& n = intensities[keys[i] % (uint64_t{1} << kPlaceBits)];
      weights += 1 / square(n.sigma);
      sum += n.value / square(n.sigma);
      has_signal = has_signal || n.has_signal;
    }
    merged.push_back({Miller::from_key(key), static_cast<float>(sum / weights),
                      static_cast<float>(1 / std::sqrt(weights)), has_signal});
  }
  return merged;
}

}  // namespace harker
