#include "harker/symmetry/laue_scores.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The pairs that a correlation needs: to be scored at all, to set the expected 1 - CC, and, among
// repeated measurements, to replace the estimate from counting errors.
constexpr size_t kMinPairs = 4, kMinPairsForBest = 20, kMinRepeatPairs = 30;
// Pairs grow as the square of the multiplicity, so an observation has at most this many partners.
constexpr size_t kMaxPartners = 60;
// Of more intensities with signal than this, only some of the orbits are scored.
constexpr uint64_t kMaxScoredIntensities = 250000;
// Unscaled equivalents have at least this 1 - CC, however strong they are.
constexpr double kMinDisagreement = 0.01;
// A true symmetry's 1 - CC is taken to exceed that of repeats by at most this much, or this factor.
constexpr double kMaxExcess = 0.15, kMaxExcessFactor = 6;
// Beyond this expected 1 - CC, the models with and without symmetry would be the same.
constexpr double kMaxDisagreement = 0.75;

// An observation's place in its orbit under the lattice's symmetry (LaueGroup::OrbitPlace).
struct Member {
  uint64_t orbit = 0;
  Miller hkl;
  int rotation = -1;
  double value = 0;
};

std::vector<Member> sort_into_orbits(const LaueGroup& lattice,
                                     std::span<const ESquared> intensities) {
  const uint64_t one_in =
      std::ranges::count_if(intensities, &ESquared::has_signal) / kMaxScoredIntensities + 1;
  auto members = ordered_collect<Member>(intensities.size(), 8192, [&](auto& found, size_t i) {
    const ESquared& n = intensities[i];
    if (!n.has_signal) return;
    const auto [representative, rotation] = lattice.place_in_orbit(n.hkl);
    if (one_in > 1 && Random(1, representative.key()).bits() % one_in != 0) return;
    found.push_back({representative.key(), std::max(n.hkl, -n.hkl), rotation, compressed(n)});
  });
  return sorted_by(members, &Member::orbit);
}

// One correlation for each lattice rotation. A rotation and its inverse both use the earlier one.
std::vector<Correlation> correlate(const LaueGroup& lattice, const std::vector<Member>& members) {
  const std::vector<IntMatrix>& rotations = lattice.rotations();
  const auto place = [&](const IntMatrix& rotation) {
    return lattice.position_of(std::min(rotation, rotation.adjugate()));
  };
  std::vector<int> relating;
  for (const IntMatrix& from : rotations) {
    for (const IntMatrix& to : rotations) relating.push_back(place(to * from.adjugate()));
  }
  const int identity = place(IntMatrix());
  std::vector<Correlation> correlations(rotations.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const Member& a = members[i];
    const size_t end = std::min(members.size(), i + kMaxPartners);
    for (size_t j = i + 1; j < end && members[j].orbit == a.orbit; ++j) {
      const Member& b = members[j];
      if (a.hkl != b.hkl && a.rotation < 0) continue;
      Correlation& c =
          correlations[a.hkl == b.hkl ? identity
                                      : relating[a.rotation * rotations.size() + b.rotation]];
      c.add(a.value, b.value);
      c.add(b.value, a.value);
    }
  }
  return correlations;
}

// The 1 - CC that counting errors alone would give: the noise's variance over the total variance.
double noise_disagreement(std::span<const ESquared> intensities) {
  struct Sums {
    double count = 0, sum = 0, squares = 0, noise = 0;
    void operator+=(const Sums& other) {
      *this = {count + other.count, sum + other.sum, squares + other.squares, noise + other.noise};
    }
  };
  const auto [count, sum, squares,
              noise] = ordered_sum(intensities.size(), 8192, Sums(), [&](Sums& sums, size_t i) {
    const ESquared& n = intensities[i];
    if (!n.has_signal) return;
    const double value = compressed(n);
    sums += {1, value, square(value), square(n.sigma) / (1 + square(n.value) + square(n.sigma))};
  });
  return std::fmin(noise / (squares - square(sum) / count), 1.0);
}

// Student's t with four degrees of freedom, whose tails forgive a poor model of the errors.
double student_density(double x, double centre, double scale) {
  return 0.375 / scale * std::pow(1 + square((x - centre) / scale) / 4, -2.5);
}

// The densities are of x = ln(1 - CC), on which 0.99 and 0.9 lie as far apart as 0.9 and 0. A true
// symmetry has x near ln(1.25 expected). Any other rotation has x near 0, but one in ten is a
// pseudo-symmetry, anywhere in between. Both widths grow as the pairs get fewer.
double log_odds(double disagreement, double expected, size_t pairs) {
  const double centre = std::log(1.25 * expected);
  const double x = std::max(std::log(disagreement), centre);
  const double sampling = 1 / static_cast<double>(pairs);
  const double if_symmetry = student_density(
      x, centre, std::sqrt(square(0.3 * std::min(-centre / 2, 1.0)) + 0.002 + 5 * sampling));
  const double between = 1 / std::max(-centre, 0.5) * (x > centre ? 1 : 0.2);
  const double if_not =
      0.9 * student_density(std::min(x, 0.0), -0.05, std::sqrt(0.02 + 1.5 * sampling)) +
      0.1 * between;
  return std::log(if_symmetry / if_not);
}

}  // namespace

std::vector<ElementScore> score_elements(const LaueGroup& lattice,
                                         std::span<const ESquared> intensities) {
  std::vector<Correlation> correlations;
  double repeats = 0;
  side_by_side({[&] { correlations = correlate(lattice, sort_into_orbits(lattice, intensities)); },
                [&] { repeats = noise_disagreement(intensities); }});
  const auto disagreement = [](double correlation) { return std::max(1 - correlation, 1e-4); };
  std::vector<ElementScore> elements;
  for (int r = 0; r < lattice.order(); ++r) {
    const IntMatrix& rotation = lattice.rotations()[r];
    const ElementScore score{rotation, correlations[r].count() / 2, correlations[r].value()};
    if (rotation == IntMatrix()) {
      if (score.pairs >= kMinRepeatPairs) {
        repeats = std::fmax(repeats, disagreement(score.correlation));
      }
    } else if (rotation <= rotation.adjugate()) {
      elements.push_back(score);
    }
  }
  // Repeats and Friedel mates share errors that other equivalents do not, so the best rotation sets
  // the mark, as long as it comes near them.
  double best = 1;
  for (const ElementScore& element : elements) {
    if (element.pairs >= kMinPairsForBest) {
      best = std::fmin(best, disagreement(element.correlation));
    }
  }
  const double ceiling =
      std::min(repeats + kMaxExcess, kMaxExcessFactor * std::max(repeats, kMinDisagreement));
  const double expected =
      std::max({best < 1 ? std::min(best, ceiling) : 2 * repeats, repeats, kMinDisagreement});
  for (ElementScore& element : elements) {
    if (element.pairs < kMinPairs || std::isnan(element.correlation)) continue;
    element.log_odds = log_odds(disagreement(element.correlation),
                                std::min(expected, kMaxDisagreement), element.pairs);
  }
  return elements;
}

double score_laue_group(const LaueGroup& laue, std::span<const ElementScore> elements) {
  double sum = 0;
  for (const ElementScore& element : elements) {
    if (laue.contains(element.rotation)) sum += element.log_odds;
  }
  return sum;
}

}  // namespace harker
