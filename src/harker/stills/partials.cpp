#include "harker/stills/partials.h"

#include <numeric>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

// An observation this many standard deviations from the others has half its weight.
constexpr double kHalfWeightSigmas = 4;
// The error model counts as so many observations against a reflection's own scatter.
constexpr double kErrorPriorWeight = 6;

// Combines the observations' sums with Wilson's distribution, which is taken as a normal one with
// its mean and variance.
IntensityPrior posterior_of(double expected, double weight, double sum) {
  const double variance = 1 / (std::max(weight, 0.0) + 1 / square(expected));
  return {std::max((sum + 1 / expected) * variance, 0.0), variance};
}

}  // namespace

Partials::Partials(std::span<const StillCrystal> crystals, const LaueGroup& laue, const Cell& cell)
    : crystal_firsts_{0} {
  for (const StillCrystal& crystal : crystals) {
    crystal_firsts_.push_back(crystal_firsts_.back() + crystal.observations.size());
  }
  if (crystal_firsts_.back() > UINT32_MAX) {
    throw InputError("there are more than 4 billion observations: give --d-min, or fewer frames");
  }
  rows_ = unset_vector<PartialIntensity>(crystal_firsts_.back());
  // The distinct indices are gathered in stages, so that there is never a key for every row.
  constexpr size_t kCrystalsPerStage = 4096;
  std::vector<uint64_t> distinct;
  for (size_t first = 0; first < crystals.size(); first += kCrystalsPerStage) {
    auto keys = ordered_collect<uint64_t>(
        std::min(kCrystalsPerStage, crystals.size() - first), 8, [&](auto& found, size_t n) {
          for (const StillObservation& o : crystals[first + n].observations) {
            found.push_back(laue.representative(o.hkl()).key());
          }
        });
    keys.insert(keys.end(), distinct.begin(), distinct.end());
    parallel_sort(keys);
    distinct.assign(keys.begin(), std::ranges::unique(keys).begin());
  }
  parallel_for(crystals.size(), [&](size_t n) {
    size_t index = crystal_firsts_[n];
    for (const StillObservation& o : crystals[n].observations) {
      const auto unique = std::ranges::lower_bound(distinct, laue.representative(o.hkl()).key());
      rows_[index++] = {.unique = static_cast<uint32_t>(unique - distinct.begin()),
                        .value = o.counts * o.correction,
                        .variance_per_count = o.correction};
    }
  });

  const ReciprocalBasis basis = cell.reciprocal_basis();
  for (const uint64_t key : distinct) {
    const Miller hkl = Miller::from_key(key);
    uniques_.push_back({hkl, static_cast<float>((basis * hkl.real()).length_squared())});
  }
  order_.resize(rows_.size());
  unique_firsts_.assign(uniques_.size() + 1, rows_.size());
  // Rows go first to runs of unique reflections, each of which one thread then puts in order.
  const size_t run = uniques_.size() / 256 + 1;
  const std::vector<size_t> runs = sort_into_buckets(
      rows_.size(), (uniques_.size() + run - 1) / run,
      [&](size_t i) { return rows_[i].unique / run; },
      [&](size_t i, const auto& next_slot) {
        order_[next_slot(rows_[i].unique / run)] = static_cast<uint32_t>(i);
      });
  parallel_blocks(uniques_.size(), run, [&](size_t begin, size_t end) {
    const size_t first = runs[begin / run];
    const std::vector<uint32_t> own(order_.data() + first, order_.data() + runs[begin / run + 1]);
    std::vector<size_t> next(end - begin);
    for (const uint32_t i : own) ++next[rows_[i].unique - begin];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), first);
    std::ranges::copy(next, &unique_firsts_[begin]);
    for (const uint32_t i : own) order_[next[rows_[i].unique - begin]++] = i;
  });
}

// The mean intensity is a ratio of two sums, which the noise of small partials does not bias.
void Partials::fit_trend() {
  std::vector<ResolutionTrend::Point> recorded(uniques_.size()), partialities(uniques_.size());
  parallel_each(uniques_.size(), 256, [&](size_t u) {
    recorded[u].s2 = partialities[u].s2 = uniques_[u].s2;
    for (const uint32_t index : of_unique(u)) {
      const PartialIntensity& row = rows_[index];
      const double weight = row.scaled_partiality > 0 ? row.partiality : 0;
      recorded[u].value += weight * row.value;
      recorded[u].sigma += square(weight) * row.background_variance;
      partialities[u].value += weight * row.scaled_partiality;
    }
    recorded[u].sigma = std::sqrt(recorded[u].sigma);
  });
  const ResolutionTrend above(std::move(recorded)), below(std::move(partialities));
  parallel_each(uniques_.size(), 256, [&](size_t n) {
    Unique& u = uniques_[n];
    u = {u.hkl, u.s2, above.at(u.s2) / below.at(u.s2)};
  });
}

// Each variance is that at the mean intensity, or those that came out low would weigh more.
void Partials::merge_one(Unique& unique, std::span<const uint32_t> indices) {
  double inflation = 1;
  for (int pass = 0; pass < 4; ++pass) {
    const IntensityPrior prior = posterior_of(unique.expected, unique.weight, unique.sum);
    double weights = 0, sum = 0, squares = 0, chi_squared = 0;
    for (const uint32_t index : indices) {
      PartialIntensity& row = rows_[index];
      if (!(row.scaled_partiality > 0)) {
        row.weight = 0;
        continue;
      }
      const double variance = row.variance_at(prior);
      double weight = 1 / (inflation * variance);
      if (pass >= 1) {
        const IntensityPrior others = prior_without(row);
        // Wilson's distribution has a long tail upwards, which the normal one lacks.
        const double prior_variance =
            others.variance * (row.full_intensity() > others.mean ? kUpperTailFactor : 1);
        const double z2 =
            square(row.full_intensity() - others.mean) / (inflation * variance + prior_variance);
        if (pass >= 2) weight /= 1 + square(z2 / square(kHalfWeightSigmas));
        chi_squared += weight * std::min(z2, kMaxPartialChiSquared);
      }
      row.weight = static_cast<float>(weight);
      weights += row.weight;
      squares += square(weight);
      sum += row.weight * row.full_intensity();
    }
    unique.weight = weights;
    unique.sum = sum;
    // Where all disagree, the errors are larger than is usual, and none is an outlier.
    if ((pass == 1 || pass == 2) && weights > 0) {
      const double count = square(weights) / squares;
      inflation *= std::max(
          (count * chi_squared / weights + kErrorPriorWeight) / (count + kErrorPriorWeight), 1.0);
    }
  }
}

void Partials::merge() {
  parallel_each(uniques_.size(), 128, [&](size_t u) { merge_one(uniques_[u], of_unique(u)); });
}

IntensityPrior Partials::prior_without(const PartialIntensity& row) const {
  const Unique& u = uniques_[row.unique];
  if (row.weight == 0 || u.weight == 0) return posterior_of(u.expected, u.weight, u.sum);
  return posterior_of(u.expected, u.weight - row.weight, u.sum - row.weight * row.full_intensity());
}

}  // namespace harker
