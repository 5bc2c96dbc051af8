#include "harker/stills/ambiguity.h"

#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Of asinh of an intensity from Wilson's distribution.
constexpr double kSpread = 0.55;
constexpr int kMostPasses = 20;
// Few crystals can settle into two camps that hardly overlap, so they get several starts.
constexpr size_t kFewCrystals = 400, kStarts = 4;

bool is_held_out(uint32_t family) { return Random(1, family).bits() % 2 == 0; }

}  // namespace

std::vector<Telling> standardised(std::vector<Telling> normalised) {
  double sum = 0, weights = 0;
  for (Telling& t : normalised) {
    t.value = std::asinh(t.value);
    sum += t.value / (1 + 1 / t.weight);
    weights += 1 / (1 + 1 / t.weight);
  }
  for (Telling& t : normalised) t.value = static_cast<float>((t.value - sum / weights) / kSpread);
  return normalised;
}

// The merged intensities in one Laue group, and each crystal's way into them.
class Ambiguity::Sorter {
 public:
  Sorter(const Ambiguity& all, const LaueGroup& laue, size_t crystals, bool holds_out)
      : all_(all), choices_(crystals), is_used_(all.families_, 1) {
    const std::vector<IntMatrix>& rotations = all.lattice_.rotations();
    const auto place = [&](const IntMatrix& m) {
      return std::ranges::find(rotations, m) - rotations.begin();
    };
    std::vector<int> coset(rotations.size(), -1);
    ways_ = all.lattice_.ways_beside(laue);
    for (int way = 0; way < std::ssize(ways_); ++way) {
      for (const IntMatrix& own : laue.rotations()) coset[place(own * ways_[way])] = way;
    }
    for (const IntMatrix& way : ways_) {
      for (const IntMatrix& rotation : rotations) cosets_.push_back(coset[place(way * rotation)]);
    }
    for (uint32_t family = 0; holds_out && family < is_used_.size(); ++family) {
      is_used_[family] = is_held_out(family) ? 0 : 1;
    }
    slots_.resize(all.families_ * ways_.size());
    add(all.reference_, 0, 1);
  }

  /// Returns the gain.
  double sort(uint64_t seed) {
    std::vector<size_t> order(choices_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t n) {
      return static_cast<double>(all_.crystals_[n].size()) * Random(seed, n).uniform(0.5, 1);
    });
    // The strongest first, and each few against all before them.
    for (size_t done = 0; done < order.size();) {
      const size_t count = std::min(done / 16 + 1, order.size() - done);
      choose(std::span(order).subspan(done, count));
      done += count;
    }
    for (int pass = 0; pass < kMostPasses; ++pass) {
      changes_ = 0;
      gain_ = 0;
      for (size_t done = 0, block = order.size() / 32 + 1; done < order.size(); done += block) {
        const auto some = std::span(order).subspan(done, std::min(block, order.size() - done));
        for (const size_t n : some) add(all_.crystals_[n], choices_[n], -1);
        choose(some);
      }
      if (changes_ <= order.size() / 500) break;
    }
    return gain_;
  }

  std::vector<IntMatrix> rotations() const {
    std::vector<IntMatrix> chosen(choices_.size());
    std::ranges::transform(choices_, chosen.begin(), [&](size_t way) { return ways_[way]; });
    return chosen;
  }

  Contrast contrast() {
    // By the way from a crystal's own indexing to the one that is tried.
    std::vector<double> products(ways_.size()), squares(ways_.size());
    for (size_t n = 0; n < choices_.size(); ++n) {
      add(all_.crystals_[n], choices_[n], -1);
      const auto own = static_cast<uint32_t>(place_of(ways_[choices_[n]]));
      for (size_t step = 0; step < ways_.size(); ++step) {
        const size_t way = cosets_[step * all_.lattice_.order() + own];
        for (const Member& m : all_.crystals_[n]) {
          if (is_used_[m.family] != 0) continue;
          const double weight = 1 / (1 + 1 / m.weight), mean = slots_[slot_of(m, way)].mean();
          products[step] += weight * mean * m.value;
          squares[step] += weight * mean * mean;
        }
      }
      add(all_.crystals_[n], choices_[n], 1);
    }
    Contrast contrast{products[0] / squares[0], -HUGE_VAL, HUGE_VAL};
    for (size_t step = 1; step < ways_.size(); ++step) {
      if (!(products[step] / squares[step] > contrast.rival)) continue;
      contrast.rival = products[step] / squares[step];
      // Each pair of observations enters twice.
      contrast.error = std::sqrt(2 / squares[0] + 2 / squares[step]);
    }
    return contrast;
  }

 private:
  struct Slot {
    double sum = 0, weight = 0;

    double mean() const { return sum / (weight + 1); }
  };

  size_t place_of(const IntMatrix& rotation) const {
    const auto& rotations = all_.lattice_.rotations();
    return std::ranges::find(rotations, rotation) - rotations.begin();
  }
  size_t slot_of(const Member& m, size_t way) const {
    return m.family * ways_.size() + cosets_[way * all_.lattice_.order() + m.rotation];
  }

  void add(std::span<const Member> members, size_t way, double sign) {
    for (const Member& m : members) {
      Slot& slot = slots_[slot_of(m, way)];
      slot.sum += sign * m.weight * m.value;
      slot.weight += sign * m.weight;
    }
  }

  // Against knowing nothing of the intensities.
  double gain_of(std::span<const Member> members, size_t way) const {
    double gain = 0, narrowing = 1;
    for (const Member& m : members) {
      if (is_used_[m.family] == 0) continue;
      const Slot& slot = slots_[slot_of(m, way)];
      const double blind = 1 / m.weight + 1, variance = 1 / m.weight + 1 / (slot.weight + 1);
      gain += square(m.value) / blind - square(m.value - slot.mean()) / variance;
      narrowing *= blind / variance;
      if (narrowing > 1e100) gain += std::log(std::exchange(narrowing, 1));
    }
    return (gain + std::log(narrowing)) / 2;
  }

  // The crystals are not in the slots, and enter them.
  void choose(std::span<const size_t> crystals) {
    std::vector<std::pair<double, size_t>> best(crystals.size(), {-HUGE_VAL, 0});
    parallel_blocks(crystals.size(), 4, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        for (size_t way = 0; way < ways_.size(); ++way) {
          const double gain = gain_of(all_.crystals_[crystals[i]], way);
          if (gain > best[i].first + 1e-6) best[i] = {gain, way};
        }
      }
    });
    for (size_t i = 0; i < crystals.size(); ++i) {
      const auto [gain, way] = best[i];
      changes_ += static_cast<size_t>(std::exchange(choices_[crystals[i]], way) != way);
      gain_ += gain;
      add(all_.crystals_[crystals[i]], way, 1);
    }
  }

  const Ambiguity& all_;
  /// One rotation of each coset, the identity first.
  std::vector<IntMatrix> ways_;
  /// By way, and then by the lattice's rotation: the coset of their product.
  std::vector<uint32_t> cosets_;
  std::vector<size_t> choices_;
  std::vector<uint8_t> is_used_;
  std::vector<Slot> slots_;
  size_t changes_ = 0;
  double gain_ = 0;
};

Ambiguity::Ambiguity(LaueGroup lattice, std::span<const std::vector<Telling>> crystals,
                     std::span<const Telling> reference)
    : lattice_(std::move(lattice)), crystals_(crystals.size()) {
  auto heads = ordered_collect<uint64_t>(crystals.size(), 16, [&](auto& found, size_t n) {
    for (const Telling& t : crystals[n]) found.push_back(lattice_.representative(t.hkl).key());
  });
  parallel_sort(heads);
  heads.erase(std::ranges::unique(heads).begin(), heads.end());
  families_ = heads.size();
  // A reflection that several rotations reach says less, and is left out.
  const auto members_of = [&](std::span<const Telling> tellings) {
    std::vector<Member> members;
    for (const Telling& t : tellings) {
      const Miller head = lattice_.representative(t.hkl);
      const auto family = std::ranges::lower_bound(heads, head.key());
      const auto reaches = [&](const IntMatrix& m) {
        return m * head == t.hkl || m * head == -t.hkl;
      };
      const auto& rotations = lattice_.rotations();
      if (family == heads.end() || *family != head.key() ||
          std::ranges::count_if(rotations, reaches) > 1) {
        continue;
      }
      members.push_back(
          {static_cast<uint32_t>(family - heads.begin()),
           static_cast<uint32_t>(std::ranges::find_if(rotations, reaches) - rotations.begin()),
           t.value, t.weight});
    }
    return members;
  };
  parallel_for(crystals.size(), [&](size_t n) { crystals_[n] = members_of(crystals[n]); });
  reference_ = members_of(reference);
}

Ambiguity::Resolution Ambiguity::resolve(const LaueGroup& laue) const {
  std::vector<Resolution> starts(crystals_.size() < kFewCrystals ? kStarts : 1);
  parallel_for(starts.size(), [&](size_t seed) {
    Sorter sorter(*this, laue, crystals_.size(), false);
    starts[seed].gain = sorter.sort(seed);
    starts[seed].rotations = sorter.rotations();
  });
  return std::ranges::max(starts, {}, &Resolution::gain);
}

Ambiguity::Contrast Ambiguity::contrast(const LaueGroup& laue) const {
  std::optional<Sorter> best;
  double most = -HUGE_VAL;
  for (size_t seed = 0; seed < (crystals_.size() < kFewCrystals ? kStarts : 1); ++seed) {
    Sorter sorter(*this, laue, crystals_.size(), true);
    const double gain = sorter.sort(seed);
    if (best && gain <= most) continue;
    most = gain;
    best.emplace(std::move(sorter));
  }
  return best ? best->contrast() : Contrast();
}

}  // namespace harker
