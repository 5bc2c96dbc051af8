#include "harker/scale/merging_statistics.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The customary cut-offs. CC1/2 = 0.3 is a CC* of 0.68, and three standard errors from zero in a
// shell of 100 reflections.
constexpr double kMinCcHalf = 0.3, kMinIOverSigma = 1;
// On fewer pairs, noise alone often gives a CC1/2 over the cut-off.
constexpr size_t kMinPairsForCc = 10;

bool has_halves(const SetSummary& set) {
  return set.halves[0].count > 0 && set.halves[1].count > 0;
}

// The sums from which a shell's statistics follow.
struct Tally {
  double observations = 0, unique = 0, possible = 0, i_over_sigma = 0;
  double pairs = 0, possible_pairs = 0;
  double merge = 0, meas = 0, pim = 0, intensity = 0;
  double split = 0, split_intensity = 0, outliers = 0;
  // I/sigma as it shows where the crystal stops diffracting. A single partial is uncertain by about
  // its own size at any resolution, which must not count.
  double signal = 0;
  Correlation half, anomalous;

  Tally& operator+=(const Tally& t) {
    for (const auto member :
         {&Tally::observations, &Tally::unique, &Tally::possible, &Tally::i_over_sigma,
          &Tally::pairs, &Tally::possible_pairs, &Tally::merge, &Tally::meas, &Tally::pim,
          &Tally::intensity, &Tally::split, &Tally::split_intensity, &Tally::outliers,
          &Tally::signal}) {
      this->*member += t.*member;
    }
    half += t.half;
    anomalous += t.anomalous;
    return *this;
  }

  void add_set(const SetSummary& set) {
    const Mean& mean = set.mean;
    if (mean.count == 0) return;
    observations += mean.count;
    ++unique;
    i_over_sigma += mean.value / mean.sigma();
    signal += mean.value / (set.counting_sigma > 0 ? set.counting_sigma : mean.sigma());
    if (!has_halves(set)) return;
    intensity += set.intensity;
    merge += set.spread;
    meas += set.spread * std::sqrt(mean.count / (mean.count - 1.0));
    pim += set.spread / std::sqrt(mean.count - 1.0);
    const auto& [first, second] = set.halves;
    half.add(first.value, second.value);
    split += std::abs(first.value - second.value);
    split_intensity += (first.value + second.value) / 2;
  }

  void add_mates(const SetSummary& plus, const SetSummary& minus) {
    pairs += static_cast<int>(plus.mean.count > 0 && minus.mean.count > 0);
    if (!has_halves(plus) || !has_halves(minus)) return;
    anomalous.add(plus.halves[0].value - minus.halves[0].value,
                  plus.halves[1].value - minus.halves[1].value);
  }

  ShellStatistics statistics(double s2_low, double s2_high) const {
    return {1 / std::sqrt(s2_low),
            1 / std::sqrt(s2_high),
            static_cast<size_t>(observations),
            static_cast<size_t>(unique),
            ratio_or_unmeasured(unique, possible),
            ratio_or_unmeasured(observations, unique),
            ratio_or_unmeasured(i_over_sigma, unique),
            ratio_or_unmeasured(merge, intensity),
            ratio_or_unmeasured(meas, intensity),
            ratio_or_unmeasured(pim, intensity),
            half.value(),
            ratio_or_unmeasured(pairs, possible_pairs),
            anomalous.value(),
            ratio_or_unmeasured(split / std::numbers::sqrt2, split_intensity)};
  }
};

// Resolution shells of equal reciprocal volume.
class Shells {
 public:
  Shells(const Uniques& uniques, double s2_limit, size_t count) : tallies(count) {
    for (const double s2 : uniques.s2) {
      if (s2 > s2_limit) continue;
      low_ = std::min(low_, volume(s2) * (1 - 1e-6));
      high_ = std::max(high_, volume(s2) * (1 + 1e-6));
    }
  }
  double edge(double i) const {
    return std::pow(std::lerp(low_, high_, i / static_cast<double>(tallies.size())), 2.0 / 3);
  }
  Tally& at(double s2) {
    const auto count = static_cast<double>(tallies.size());
    return tallies[static_cast<size_t>(
        std::clamp((volume(s2) - low_) / (high_ - low_) * count, 0.0, count - 1))];
  }
  Shells& operator+=(const Shells& other) {
    for (size_t i = 0; i < tallies.size(); ++i) tallies[i] += other.tallies[i];
    return *this;
  }

  std::vector<Tally> tallies;

 private:
  static double volume(double s2) { return s2 * std::sqrt(s2); }
  double low_ = 1e30, high_ = 0;
};

Shells tally(const Uniques& uniques, double s2_limit, size_t count, bool anomalous) {
  const auto add = [&](Shells& shells, size_t i) {
    if (uniques.s2[i] > s2_limit) return;
    const UniqueSummary summary = uniques.summary(i);
    Tally& shell = shells.at(uniques.s2[i]);
    shell.outliers += static_cast<double>(summary.outliers);
    if (uniques.group.is_absent(uniques.indices[i])) return;
    for (const SetSummary& set :
         anomalous ? std::span(summary.mates) : std::span<const SetSummary>(&summary.both, 1)) {
      shell.add_set(set);
    }
    shell.add_mates(summary.mates[0], summary.mates[1]);
  };
  return ordered_sum(uniques.s2.size(), 2048, Shells(uniques, s2_limit, count), add);
}

// The 1/d^2 at which a statistic, smoothed so that it never rises, falls through the threshold.
std::optional<double> fall_through(const std::vector<double>& s2, const std::vector<double>& values,
                                   const std::vector<double>& weights, double threshold) {
  const std::vector<double> smooth = fit_decreasing(values, weights);
  for (size_t i = 1; i < smooth.size(); ++i) {
    if (smooth[i] >= threshold || smooth[i - 1] < threshold) continue;
    return std::lerp(s2[i - 1], s2[i], (smooth[i - 1] - threshold) / (smooth[i - 1] - smooth[i]));
  }
  return std::nullopt;
}

// Where a statistic falls through its threshold. `statistic` gives a shell's value and its weight.
template <class Statistic>
std::optional<ResolutionLimit> limit_where(const Shells& shells, const char* name, double threshold,
                                           const Statistic& statistic) {
  std::vector<double> s2, values, weights;
  for (size_t i = 0; i < shells.tallies.size(); ++i) {
    const auto [value, weight] = statistic(shells.tallies[i]);
    if (!std::isfinite(value)) continue;
    s2.push_back(shells.edge(static_cast<double>(i) + 0.5));
    values.push_back(value);
    weights.push_back(weight);
  }
  const auto limit = fall_through(s2, values, weights, threshold);
  if (!limit) return std::nullopt;
  // In the detector's last corners there are too few reflections to say that the signal has ended.
  constexpr double kMinFilledFraction = 0.1;
  const double beyond = weights[std::ranges::upper_bound(s2, *limit * (1 - 1e-12)) - s2.begin()];
  return ResolutionLimit{1 / std::sqrt(*limit),
                         beyond < kMinFilledFraction * std::ranges::max(weights) ? "edge" : name};
}

}  // namespace

MergingStatistics merging_statistics(const Uniques& uniques, double d_min, bool anomalous) {
  const size_t count = std::clamp<size_t>(uniques.s2.size() / 60, 1, 10);
  Shells shells = tally(uniques, 1 / square(d_min), count, anomalous);
  const ReciprocalBasis basis = uniques.cell.reciprocal_basis();
  const double low = shells.edge(0);
  const double high = shells.edge(static_cast<double>(count));
  for (const Miller& hkl : uniques.group.unique_reflections(uniques.cell, low, high)) {
    Tally& shell = shells.at(static_cast<float>((basis * hkl.real()).length_squared()));
    const bool acentric = !uniques.group.is_centric(hkl);
    shell.possible += anomalous && acentric ? 2 : 1;
    shell.possible_pairs += static_cast<int>(acentric);
  }
  MergingStatistics statistics;
  Tally all;
  for (size_t i = 0; i < count; ++i) {
    const auto place = static_cast<double>(i);
    statistics.shells.push_back(
        shells.tallies[i].statistics(shells.edge(place), shells.edge(place + 1)));
    all += shells.tallies[i];
  }
  statistics.overall = all.statistics(low, high);
  statistics.outliers = static_cast<size_t>(all.outliers);
  return statistics;
}

ResolutionLimit resolution_limit(const Uniques& uniques, size_t min_per_shell) {
  const size_t count = std::clamp<size_t>(uniques.s2.size() / min_per_shell, 1, 50);
  const Shells shells = tally(uniques, 1e30, count, false);
  Tally all;
  for (const Tally& shell : shells.tallies) all += shell;
  // CC1/2 decides if the shells average at least min_per_shell / 5 reflections measured twice.
  const bool repeated = all.half.count() >= min_per_shell / 5 * count;

  const auto enough_pairs = [&](const Tally& shell) {
    return shell.half.count() >= kMinPairsForCc;
  };
  if (repeated) {
    const auto by_cc = limit_where(shells, "cc_half", kMinCcHalf, [&](const Tally& shell) {
      return std::pair(enough_pairs(shell) ? shell.half.value() : kNotMeasured,
                       static_cast<double>(shell.half.count()));
    });
    if (by_cc) return *by_cc;
  }
  // Beyond the last shell that has a CC1/2, I/sigma decides.
  const auto last =
      std::ranges::find_if(shells.tallies.rbegin(), shells.tallies.rend(), enough_pairs);
  const double measured =
      1 / std::sqrt(shells.edge(static_cast<double>(shells.tallies.rend() - last)));
  ResolutionLimit limit =
      limit_where(shells, "i_over_sigma", kMinIOverSigma, [](const Tally& shell) {
        return std::pair(shell.signal / shell.unique, shell.unique);
      }).value_or(ResolutionLimit{1 / std::sqrt(shells.edge(static_cast<double>(count))), "edge"});
  if (repeated && limit.d_min > measured) limit = {measured, "edge"};
  return limit;
}

}  // namespace harker
