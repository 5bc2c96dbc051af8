#include "harker/scale/merging_statistics.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr double kLeastCcHalf = 0.3;
constexpr double kLeastSignalToNoise = 1;

// Deals the observations at random into two halves of equal size, the same way in every run.
std::array<Mean, 2> random_halves(std::span<const Observation> set, int count) {
  Random random(set.front().hkl.key());
  std::array<Mean, 2> halves;
  int wanted = (count + static_cast<int>(random.bits() % 2)) / 2;
  for (const Observation& o : set) {
    if (o.is_outlier) continue;
    const bool first = random.uniform() * count-- < wanted;
    wanted -= static_cast<int>(first);
    halves[first ? 0 : 1].add(o);
  }
  return halves;
}

struct Tally {
  double observations = 0, unique = 0, possible = 0, strength = 0;
  double pairs = 0, possible_pairs = 0;
  double merge = 0, meas = 0, pim = 0, intensity = 0;
  Correlation half, anomalous;

  Tally& operator+=(const Tally& t) {
    for (const auto member :
         {&Tally::observations, &Tally::unique, &Tally::possible, &Tally::strength, &Tally::pairs,
          &Tally::possible_pairs, &Tally::merge, &Tally::meas, &Tally::pim, &Tally::intensity}) {
      this->*member += t.*member;
    }
    half += t.half;
    anomalous += t.anomalous;
    return *this;
  }

  void add_set(std::span<const Observation> set) {
    const Mean mean = Mean::of(set);
    if (mean.count == 0) return;
    observations += mean.count;
    ++unique;
    strength += mean.value / mean.sigma();
    if (mean.count < 2) return;
    double spread = 0;
    for (const Observation& o : set) {
      if (o.is_outlier) continue;
      spread += std::abs(o.scaled() - mean.value);
      intensity += o.scaled();
    }
    merge += spread;
    meas += spread * std::sqrt(mean.count / (mean.count - 1.0));
    pim += spread / std::sqrt(mean.count - 1.0);
    const auto [first, second] = random_halves(set, mean.count);
    half.add(first.value, second.value);
  }

  void add_mates(std::span<const Observation> group) {
    const auto [plus, minus] = friedel_halves(group);
    const int n_plus = Mean::of(plus).count;
    const int n_minus = Mean::of(minus).count;
    pairs += static_cast<int>(n_plus > 0 && n_minus > 0);
    if (n_plus < 2 || n_minus < 2) return;
    const auto p = random_halves(plus, n_plus);
    const auto m = random_halves(minus, n_minus);
    anomalous.add(p[0].value - m[0].value, p[1].value - m[1].value);
  }

  ShellStatistics figures(double s2_low, double s2_high) const {
    return {1 / std::sqrt(s2_low),
            1 / std::sqrt(s2_high),
            static_cast<size_t>(observations),
            static_cast<size_t>(unique),
            ratio_or_unmeasured(unique, possible),
            ratio_or_unmeasured(observations, unique),
            ratio_or_unmeasured(strength, unique),
            ratio_or_unmeasured(merge, intensity),
            ratio_or_unmeasured(meas, intensity),
            ratio_or_unmeasured(pim, intensity),
            half.value(),
            ratio_or_unmeasured(pairs, possible_pairs),
            anomalous.value()};
  }
};

// Shells of equal volume.
class Shells {
 public:
  Shells(const Equivalents& equivalents, double s2_limit, size_t count) : tallies(count) {
    for (size_t i = 0; i < equivalents.size(); ++i) {
      const double s2 = equivalents[i].front().s2;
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

Shells tally(const ScaleResult& scaled, double s2_limit, size_t count, bool anomalous) {
  const Equivalents& equivalents = scaled.equivalents;
  return ordered_sum(equivalents.size(), 2048, Shells(equivalents, s2_limit, count),
                     [&](Shells& shells, size_t i) {
                       const double s2 = equivalents[i].front().s2;
                       if (s2 > s2_limit || scaled.group.is_absent(equivalents.hkl(i))) return;
                       for (const auto set : agreeing_sets(equivalents[i], anomalous)) {
                         shells.at(s2).add_set(set);
                       }
                       shells.at(s2).add_mates(equivalents[i]);
                     });
}

// Where a figure, smoothed so that it never rises, falls through the threshold.
std::optional<double> fall_through(const std::vector<double>& s2, const std::vector<double>& values,
                                   const std::vector<double>& weights, double threshold) {
  const std::vector<double> smooth = fit_decreasing(values, weights);
  for (size_t i = 1; i < smooth.size(); ++i) {
    if (smooth[i] >= threshold || smooth[i - 1] < threshold) continue;
    return std::lerp(s2[i - 1], s2[i], (smooth[i - 1] - threshold) / (smooth[i - 1] - smooth[i]));
  }
  return std::nullopt;
}

}  // namespace

MergingStatistics merging_statistics(const ScaleResult& scaled, double d_min, bool anomalous) {
  const size_t count = std::clamp<size_t>(scaled.equivalents.size() / 60, 1, 10);
  Shells shells = tally(scaled, 1 / square(d_min), count, anomalous);
  const ReciprocalBasis basis = scaled.cell.reciprocal_basis();
  const double low = shells.edge(0);
  const double high = shells.edge(static_cast<double>(count));
  for (const Miller& hkl : scaled.group.unique_reflections(scaled.cell, low, high)) {
    Tally& shell = shells.at(static_cast<float>((basis * hkl.real()).length_squared()));
    const bool acentric = !scaled.group.is_centric(hkl);
    shell.possible += anomalous && acentric ? 2 : 1;
    shell.possible_pairs += static_cast<int>(acentric);
  }
  MergingStatistics statistics;
  Tally all;
  for (size_t i = 0; i < count; ++i) {
    const auto place = static_cast<double>(i);
    statistics.shells.push_back(
        shells.tallies[i].figures(shells.edge(place), shells.edge(place + 1)));
    all += shells.tallies[i];
  }
  statistics.overall = all.figures(low, high);
  statistics.outliers =
      std::ranges::count_if(scaled.equivalents.observations(),
                            [&](const Observation& o) { return o.is_outlier && o.s2 <= high; });
  return statistics;
}

ResolutionLimit resolution_limit(const ScaleResult& scaled) {
  const size_t count = std::clamp<size_t>(scaled.equivalents.size() / 100, 1, 50);
  const Shells shells = tally(scaled, 1e30, count, false);
  Tally all;
  for (const Tally& shell : shells.tallies) all += shell;
  const bool repeated = all.half.count() >= 20 * count;

  std::vector<double> s2, values, weights;
  for (size_t i = 0; i < count; ++i) {
    const Tally& shell = shells.tallies[i];
    const double value = repeated ? shell.half.value() : shell.strength / shell.unique;
    if (!std::isfinite(value)) continue;
    s2.push_back(shells.edge(static_cast<double>(i) + 0.5));
    values.push_back(value);
    weights.push_back(repeated ? static_cast<double>(shell.half.count()) : shell.unique);
  }
  const auto limit =
      fall_through(s2, values, weights, repeated ? kLeastCcHalf : kLeastSignalToNoise);
  if (!limit) return {1 / std::sqrt(shells.edge(static_cast<double>(count))), "edge"};
  return {1 / std::sqrt(*limit), repeated ? "cc_half" : "i_over_sigma"};
}

}  // namespace harker
