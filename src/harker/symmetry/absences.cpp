#include "harker/symmetry/absences.h"

#include <algorithm>
#include <map>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// This lies between the acentric <|E^2 - 1|> of 0.736 and the centric one of 0.968.
constexpr double kCentricThreshold = 0.86;
// This lies between the acentric <|L|> of 0.5 and the centric one of 0.637, nearer to that.
constexpr double kCentricL = 0.6;

double normal_density(double x, double centre, double variance) {
  return std::exp(-square(x - centre) / (2 * variance)) / std::sqrt(2 * kPi * variance);
}

// Wilson's centric distribution, which allows for weak reflections more than the acentric does,
// convolved with the error of measurement by a sum over |E| from 0 to 4.
double density_if_present(const ESquared& n, double class_level) {
  const double mean = 1.5 * class_level;  // axes and zones are stronger than general reflections
  constexpr int kPoints = 24;
  constexpr double kStep = 4.0 / kPoints;
  double sum = 1e-6;
  for (int i = 0; i < kPoints; ++i) {
    const double e = (i + 0.5) * kStep;
    const double spacing = mean * 2 * e * kStep;
    sum += 2 * normal_density(e, 0, 1) * kStep *
           normal_density(n.value, mean * e * e, square(n.sigma) + square(0.6 * spacing));
  }
  return sum;
}

// A mixture about the leakage, since counting errors are too small: a core with 1.2 times the
// sigma, a tail three times as wide, and 1% of outliers that look as if they were present.
double density_if_absent(const ESquared& n, double leak, double if_present) {
  const double variance = square(1.2 * n.sigma) + square(leak);
  return 0.91 * normal_density(n.value, leak, variance) +
         0.08 * normal_density(n.value, leak, 9 * variance) + 0.01 * if_present;
}

// Reflections are absent together if the same operations keep them and their indices agree modulo
// 12, since translations go by quarters or sixths.
uint64_t absence_class(const LaueGroup& laue, const Miller& hkl) {
  uint64_t key = 0;
  for (const IntMatrix& rotation : laue.rotations()) {
    key = key << 2 | (rotation * hkl == hkl ? 1 : 0) | (rotation * hkl == -hkl ? 2 : 0);
  }
  for (int i = 0; i < 3; ++i) key = key << 4 | (hkl[i] % 12 + 12) % 12;
  return key;
}

bool is_special(const LaueGroup& laue, const Miller& hkl) {
  return std::ranges::count_if(laue.rotations(), [&](const IntMatrix& rotation) {
           return rotation * hkl == hkl || rotation * hkl == -hkl;
         }) > 1;
}

// The mean E^2 that the general reflections give to each class of indices, modulo 2 and modulo 3.
// Pseudo-centring, translational NCS, heavy atoms on special positions or a twin make whole classes
// weak, and the weak members of an axis or a zone are then no absences.
class ClassLevels {
 public:
  ClassLevels(const LaueGroup& laue, const Cell& reduced, std::span<const ESquared> intensities)
      : basis_(reduced.reciprocal_basis()) {
    std::vector<ESquared> general;
    for (const size_t i : spread_indices(intensities.size(), 60000)) {
      if (intensities[i].has_signal && !is_special(laue, intensities[i].hkl)) {
        general.push_back(intensities[i]);
      }
    }
    middle_s2_ = median_of(general, [&](const ESquared& n) { return s2_of(n.hkl); });
    levels_.fill(1);
    for (const int modulus : {2, 3}) {
      std::array<std::vector<double>, kClasses> members;
      for (const ESquared& n : general) {
        members[class_of(n.hkl, modulus)].push_back(std::min(n.value / at(n.hkl), 10.0));
      }
      const auto level_of = [](const std::vector<double>& values) {
        return values.size() < kMinMembers ? 1 : std::max(mean_of(values), kMinLevel);
      };
      if (level_of(std::ranges::min(members, {}, level_of)) > kWeakLevel) continue;
      for (size_t k = 0; k < kClasses; ++k) levels_[k] *= level_of(members[k]);
    }
  }

  double at(const Miller& hkl) const {
    return levels_[class_of(hkl, 2)] * levels_[class_of(hkl, 3)];
  }

 private:
  static constexpr size_t kClasses = size_t{2} * (8 + 27);
  // The mean of so many, with their equivalents, is below kWeakLevel only if the class is weak.
  static constexpr size_t kMinMembers = 60;
  static constexpr double kWeakLevel = 0.45, kMinLevel = 0.003;

  double s2_of(const Miller& hkl) const { return (basis_ * hkl.real()).length_squared(); }
  // A pseudo-symmetry fades with resolution, so the inner and the outer half have classes apart.
  size_t class_of(const Miller& hkl, int modulus) const {
    size_t number = 0;
    for (int i = 0; i < 3; ++i) number = number * modulus + (hkl[i] % modulus + modulus) % modulus;
    return 2 * (number + (modulus == 3 ? 8 : 0)) + (s2_of(hkl) > middle_s2_ ? 1 : 0);
  }

  ReciprocalBasis basis_;
  double middle_s2_ = 0;
  std::array<double, kClasses> levels_{};
};

// <|L|> of Padilla and Yeates (2003), Acta Cryst. D59, 1124, over well-measured pairs of general
// reflections; 0 if they are few. Their indices differ by 6, so that no weak class parts them.
double mean_l(const LaueGroup& laue, std::span<const ESquared> intensities) {
  constexpr size_t kMinPairs = 300;
  constexpr double kMinPairSigmas = 10;
  const std::vector<ESquared> merged = merge_equivalents(laue, intensities);
  std::vector<double> values;
  for (const size_t i : spread_indices(merged.size(), 5000)) {
    const ESquared& own = merged[i];
    for (const Miller& step : {Miller{6, 0, 0}, Miller{0, 6, 0}, Miller{0, 0, 6}}) {
      const Miller hkl =
          laue.representative({own.hkl.h + step.h, own.hkl.k + step.k, own.hkl.l + step.l});
      const auto other = std::ranges::lower_bound(merged, hkl, {}, &ESquared::hkl);
      if (other == merged.end() || other->hkl != hkl || hkl == own.hkl || is_special(laue, hkl) ||
          is_special(laue, own.hkl)) {
        continue;
      }
      const double sum = own.value + other->value;
      if (sum > kMinPairSigmas * std::hypot(own.sigma, other->sigma)) {
        values.push_back(std::abs(own.value - other->value) / sum);
      }
    }
  }
  return values.size() < kMinPairs ? 0 : mean_of(values);
}

}  // namespace

AbsenceEvidence::AbsenceEvidence(const LaueGroup& laue, const Cell& reduced,
                                 std::span<const ESquared> intensities, Probe probe) {
  const ClassLevels levels(laue, reduced, intensities);
  const bool electrons = probe == Probe::electron;
  // These are the levels of leakage as a mean E^2, and minus the logarithm of each one's prior.
  const auto leaks = electrons ? std::array{0.002, 0.02, 0.08} : std::array{0.001, 0.004, 0.012};
  leak_penalties_ = electrons ? std::array{0.0, 0.0, 1.0} : std::array{0.0, 1.0, 3.0};
  const auto special =
      ordered_collect<ESquared>(intensities.size(), 8192, [&](auto& found, size_t i) {
        if (is_special(laue, intensities[i].hkl)) found.push_back(intensities[i]);
      });
  const std::vector<ESquared> merged = merge_equivalents(laue, special);
  const auto all = ordered_collect<Special>(merged.size(), 256, [&](auto& found, size_t i) {
    Special& entry = found.emplace_back(Special{merged[i].hkl});
    const double present = density_if_present(merged[i], levels.at(merged[i].hkl));
    for (size_t k = 0; k < kLeaks; ++k) {
      entry.log_odds[k] = std::log(density_if_absent(merged[i], leaks[k], present) / present);
    }
  });
  std::map<uint64_t, size_t> places;
  for (const Special& entry : all) {
    const size_t place =
        places.try_emplace(absence_class(laue, entry.hkl), places.size()).first->second;
    if (place == specials_.size()) specials_.push_back({entry.hkl});
    for (size_t k = 0; k < kLeaks; ++k) specials_[place].log_odds[k] += entry.log_odds[k];
  }

  const auto add_excess = [&](double& excess, size_t i) {
    const ESquared& n = intensities[i];
    if (n.has_signal && !is_special(laue, n.hkl)) {
      // Noise would widen a weak class's distribution, so such a class counts for less.
      const double level = levels.at(n.hkl);
      excess += std::min(level, 1.0) * (std::abs(n.value / level - 1) - kCentricThreshold);
    }
  };
  looks_centric_ = ordered_sum(intensities.size(), 8192, 0.0, add_excess) > 0;
  is_clearly_centric_ = looks_centric_ && mean_l(laue, intensities) > kCentricL;
}

double AbsenceEvidence::score(const Setting& setting, std::span<const IntMatrix> twin_laws) const {
  const auto is_absent = [&](const Miller& reduced) {
    const auto hkl = setting.change.apply(reduced);
    return hkl && setting.group.is_absent(*hkl);
  };
  std::array<double, kLeaks> sums{};
  for (const Special& special : specials_) {
    const auto is_absent_in = [&](const IntMatrix& law) { return is_absent(law * special.hkl); };
    if (!is_absent(special.hkl) || !std::ranges::all_of(twin_laws, is_absent_in)) continue;
    for (size_t k = 0; k < kLeaks; ++k) sums[k] += special.log_odds[k];
  }
  for (size_t k = 0; k < kLeaks; ++k) sums[k] -= leak_penalties_[k];
  return std::ranges::max(sums);
}

}  // namespace harker
