#include "harker/symmetry/ambiguity.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/core/statistics.h"
#include "harker/symmetry/indexing_solver.h"

namespace harker {

std::vector<NormalisedIntensity> standardised(std::vector<NormalisedIntensity> intensities) {
  constexpr double kSigma = 0.55;  // of asinh(E^2), under Wilson's distribution
  double sum = 0, weights = 0;
  for (NormalisedIntensity& t : intensities) {
    t.value = std::asinh(t.value);
    sum += t.value / (1 + 1 / t.weight);
    weights += 1 / (1 + 1 / t.weight);
  }
  for (NormalisedIntensity& t : intensities) {
    t.value = static_cast<float>((t.value - sum / weights) / kSigma);
  }
  return intensities;
}

// The crystals' intensities merged in one Laue group. An indexing is a coset of that group in the
// lattice's, and each orbit splits into one unique reflection for each coset.
class IndexingAmbiguity::Merge {
 public:
  Merge(const IndexingAmbiguity& data, const LaueGroup& laue, bool has_free_set)
      : data_(data),
        operators_(data.lattice_.coset_representatives(laue)),
        is_free_(data.orbits_),
        uniques_(data.orbits_ * operators_.size()) {
    const LaueGroup& lattice = data.lattice_;
    std::vector<uint32_t> coset(lattice.order());
    for (uint32_t k = 0; k < operators_.size(); ++k) {
      for (const IntMatrix& own : laue.rotations()) {
        coset[lattice.position_of(own * operators_[k])] = k;
      }
    }
    for (const IntMatrix& op : operators_) {
      for (const IntMatrix& rotation : lattice.rotations()) {
        cosets_.push_back(coset[lattice.position_of(op * rotation)]);
      }
    }
    for (uint32_t orbit = 0; has_free_set && orbit < is_free_.size(); ++orbit) {
      is_free_[orbit] = Random(1, orbit).bits() % 2 == 0 ? 1 : 0;
    }
    add(data.reference_, 0, 1);
  }

  /// The seed shuffles the order in which the crystals enter, but the large ones tend to lead.
  void solve(uint64_t seed, bool starts_softly) {
    const auto& crystals = data_.crystals_;
    std::vector<size_t> order = spread_indices(crystals.size(), crystals.size());
    std::ranges::stable_sort(order, std::greater(), [&](size_t n) {
      return static_cast<double>(crystals[n].size()) * Random(seed, n).uniform(0.5, 1);
    });
    // These are only each crystal's first scores.
    std::vector<std::vector<double>> start(crystals.size());
    if (starts_softly) start = soft_choices(seed);
    const auto scores = [&](size_t n) {
      return start[n].empty() ? log_likelihood_gains(crystals[n]) : std::exchange(start[n], {});
    };
    const IndexingChoices choices = solve_indexing(
        {.order = std::move(order),
         .scores = scores,
         .add = [&](size_t n, size_t indexing) { add(crystals[n], indexing, 1); },
         .remove = [&](size_t n, size_t indexing) { add(crystals[n], indexing, -1); },
         .batch_divisor = 16,
         .tie = 1e-6});
    indexings_ = choices.indexings;
    gain_ = choices.score;
  }

  double gain() const { return gain_; }
  Reindexing reindexing() const {
    Reindexing result{.gain = gain_};
    for (const size_t indexing : indexings_) result.rotations.push_back(operators_[indexing]);
    return result;
  }

  /// Tests the solved indexing on the free set.
  CrossValidation cross_validate() {
    // The sums are indexed by the operator that is applied on top of each crystal's chosen one.
    std::vector<double> products(operators_.size()), squares(operators_.size());
    for (size_t n = 0; n < indexings_.size(); ++n) {
      add(data_.crystals_[n], indexings_[n], -1);
      const int chosen = data_.lattice_.position_of(operators_[indexings_[n]]);
      for (size_t k = 0; k < operators_.size(); ++k) {
        const size_t indexing = coset_of(k, chosen);
        for (const Member& m : data_.crystals_[n]) {
          if (is_free_[m.orbit] == 0) continue;
          const double weight = 1 / (1 + 1 / m.weight),
                       mean = uniques_[unique_of(m, indexing)].mean();
          products[k] += weight * mean * m.value;
          squares[k] += weight * mean * mean;
        }
      }
      add(data_.crystals_[n], indexings_[n], 1);
    }
    CrossValidation slopes{products[0] / squares[0], -HUGE_VAL, HUGE_VAL};
    for (size_t k = 1; k < operators_.size(); ++k) {
      if (!(products[k] / squares[k] > slopes.rival)) continue;
      slopes.rival = products[k] / squares[k];
      // Each pair of observations enters twice, which doubles the variance.
      slopes.error = std::sqrt(2 / squares[0] + 2 / squares[k]);
    }
    return slopes;
  }

 private:
  // Under the prior N(0, 1), a true intensity has this mean and the variance 1 / (weight + 1).
  struct Unique {
    double sum = 0, weight = 0;

    double mean() const { return sum / (weight + 1); }
  };

  size_t coset_of(size_t indexing, size_t rotation) const {
    return cosets_[indexing * data_.lattice_.order() + rotation];
  }
  size_t unique_of(const Member& m, size_t indexing) const {
    return m.orbit * operators_.size() + coset_of(indexing, m.rotation);
  }

  void add(std::span<const Member> members, size_t indexing, double sign) {
    for (const Member& m : members) {
      Unique& unique = uniques_[unique_of(m, indexing)];
      unique.sum += sign * m.weight * m.value;
      unique.weight += sign * m.weight;
    }
  }

  // How well each indexing of a crystal agrees with the others, which count in all their indexings
  // by their shares. The crystal's own part must not be in the sums.
  std::vector<double> agreements(std::span<const Member> members,
                                 std::span<const double> sums) const {
    std::vector<double> all(operators_.size());
    for (const Member& m : members) {
      const double value = m.value / (1 + 1 / m.weight);
      for (size_t k = 0; k < all.size() && is_free_[m.orbit] == 0; ++k) {
        all[k] += value * sums[unique_of(m, k)];
      }
    }
    return all;
  }

  // Crystals that choose outright, one after another, may freeze into patches of different
  // indexing. Here each has a share in every indexing, less the mean share, and the shares harden
  // by degrees.
  std::vector<std::vector<double>> soft_choices(uint64_t seed) const {
    constexpr int kSoftCycles = 40;
    constexpr double kFirstHardness = 0.6, kLastHardness = 2;
    const auto& crystals = data_.crystals_;
    std::vector<double> sums(uniques_.size());
    std::vector<std::vector<double>> shares(crystals.size(),
                                            std::vector<double>(operators_.size()));
    const auto spread = [&](size_t n, double sign) {
      for (const Member& m : crystals[n]) {
        const double value = sign * m.value / (1 + 1 / m.weight);
        for (size_t k = 0; k < operators_.size(); ++k) {
          sums[unique_of(m, k)] += value * shares[n][k];
        }
      }
    };
    Random random(seed);
    for (int cycle = 0; cycle < kSoftCycles; ++cycle) {
      const double hardness = std::lerp(kFirstHardness, kLastHardness, 1.0 * cycle / kSoftCycles);
      for (size_t n = 0; n < crystals.size(); ++n) {
        spread(n, -1);
        shares[n] = agreements(crystals[n], sums);
        if (cycle == 0) std::ranges::generate(shares[n], [&] { return random.normal(); });
        soften(shares[n], hardness);
        spread(n, 1);
      }
    }
    return shares;
  }

  // Turns scores into probabilities, at a hardness in units of their r.m.s., less the mean.
  static void soften(std::span<double> scores, double hardness) {
    const auto count = static_cast<double>(scores.size());
    const double rms =
        std::sqrt(std::inner_product(scores.begin(), scores.end(), scores.begin(), 0.0) / count);
    for (double& score : scores) score = rms > 0 ? std::exp(hardness * score / rms) : 1;
    const double mean = mean_of(scores);
    for (double& score : scores) score = (score / mean - 1) / count;
  }

  // For each indexing, the sum over reflections of ln N(value; mean, variance) given the merge,
  // less that given only the prior. The variances' ratios are multiplied, to save logarithms.
  std::vector<double> log_likelihood_gains(std::span<const Member> members) const {
    std::vector<double> gains(operators_.size());
    for (size_t indexing = 0; indexing < gains.size(); ++indexing) {
      double gain = 0, ratio = 1;
      for (const Member& m : members) {
        if (is_free_[m.orbit] != 0) continue;
        const Unique& unique = uniques_[unique_of(m, indexing)];
        const double prior = 1 / m.weight + 1, variance = 1 / m.weight + 1 / (unique.weight + 1);
        gain += square(m.value) / prior - square(m.value - unique.mean()) / variance;
        ratio *= prior / variance;
        if (ratio > 1e100) gain += std::log(std::exchange(ratio, 1));
      }
      gains[indexing] = (gain + std::log(ratio)) / 2;
    }
    return gains;
  }

  const IndexingAmbiguity& data_;
  std::vector<IntMatrix> operators_;  // one for each indexing, the identity first
  std::vector<uint32_t> cosets_;      // of each operator times each of the lattice's rotations
  std::vector<uint8_t> is_free_;      // by orbit
  std::vector<Unique> uniques_;
  std::vector<size_t> indexings_;  // by crystal
  double gain_ = 0;
};

IndexingAmbiguity::IndexingAmbiguity(LaueGroup lattice,
                                     std::span<const std::vector<NormalisedIntensity>> crystals,
                                     std::span<const NormalisedIntensity> reference)
    : lattice_(std::move(lattice)), crystals_(crystals.size()) {
  auto keys = ordered_collect<uint64_t>(crystals.size(), 16, [&](auto& found, size_t n) {
    for (const auto& t : crystals[n]) found.push_back(lattice_.representative(t.hkl).key());
  });
  parallel_sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  orbits_ = keys.size();
  // Special reflections are the same in several indexings and say less, so they are left out.
  const auto members_of = [&](std::span<const NormalisedIntensity> intensities) {
    std::vector<Member> members;
    for (const NormalisedIntensity& t : intensities) {
      const auto [representative, rotation] = lattice_.place_in_orbit(t.hkl);
      const auto orbit = std::ranges::lower_bound(keys, representative.key());
      if (rotation < 0 || orbit == keys.end() || *orbit != representative.key()) continue;
      members.push_back({static_cast<uint32_t>(orbit - keys.begin()),
                         static_cast<uint32_t>(rotation), t.value, t.weight});
    }
    return members;
  };
  parallel_for(crystals.size(), [&](size_t n) { crystals_[n] = members_of(crystals[n]); });
  reference_ = members_of(reference);
}

size_t IndexingAmbiguity::start_count() const {
  // Few crystals can settle into two clusters that hardly overlap, so they get several starts.
  constexpr size_t kFewCrystals = 400, kStarts = 4;
  return crystals_.size() < kFewCrystals ? kStarts : 1;
}

IndexingAmbiguity::Merge IndexingAmbiguity::solved(const LaueGroup& laue, bool has_free_set,
                                                   Effort effort) const {
  const size_t plain = start_count();
  std::vector<Merge> starts(effort == Effort::thorough ? plain + 2 : plain,
                            Merge(*this, laue, has_free_set));
  parallel_for(starts.size(), [&](size_t seed) { starts[seed].solve(seed, seed >= plain); });
  return std::move(*std::ranges::max_element(starts, {}, &Merge::gain));
}

IndexingAmbiguity::Reindexing IndexingAmbiguity::resolve(const LaueGroup& laue,
                                                         Effort effort) const {
  return solved(laue, false, effort).reindexing();
}

IndexingAmbiguity::CrossValidation IndexingAmbiguity::cross_validate(const LaueGroup& laue,
                                                                     Effort effort) const {
  return solved(laue, true, effort).cross_validate();
}

std::pair<double, double> IndexingAmbiguity::lattice_agreement() const {
  // For each orbit: the sums of the weighted values and of the weights, over the crystals so far;
  // and the sums of their products over pairs.
  struct Orbit {
    double values = 0, weights = 0, products = 0, pairs = 0;
  };
  std::vector<Orbit> orbits(orbits_);
  const auto weight_of = [](const Member& m) { return 1 / (1 + 1.0 / m.weight); };
  for (const std::vector<Member>& members : crystals_) {
    for (const Member& m : members) {
      orbits[m.orbit].products += weight_of(m) * m.value * orbits[m.orbit].values;
      orbits[m.orbit].pairs += weight_of(m) * orbits[m.orbit].weights;
    }
    for (const Member& m : members) {
      orbits[m.orbit].values += weight_of(m) * m.value;
      orbits[m.orbit].weights += weight_of(m);
    }
  }
  double products = 0, pairs = 0, squares = 0;
  for (const Orbit& orbit : orbits) {
    products += orbit.products;
    pairs += orbit.pairs;
  }
  for (const Orbit& orbit : orbits) {
    squares += square(orbit.products - products / pairs * orbit.pairs);
  }
  return {products / pairs, std::sqrt(squares + pairs) / pairs};
}

}  // namespace harker
