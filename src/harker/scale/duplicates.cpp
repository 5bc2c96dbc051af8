#include "harker/scale/duplicates.h"

#include <map>
#include <set>

#include "harker/core/statistics.h"

namespace harker {
namespace {

// Sweeps are compared on the reflections whose indices have the lowest hashes, which are the same
// ones in a copy.
constexpr size_t kSampleSize = 400, kMinCompared = 30;
// The I/sigma of two measurements differ by 0.95 in the median, and those of a copy by its rounding
// and its error model.
constexpr double kMaxCopyDifference = 0.2, kWeak = 3;

const Estimate& estimate_in(const Reflection& r) {
  return r.profile_fitted.exists() ? r.profile_fitted : r.summed;
}

uint64_t hash_of(const Miller& hkl) { return (hkl.key() * 0x9e3779b97f4a7c15) >> 8; }

using Sample = std::vector<std::pair<uint64_t, const Reflection*>>;

Sample sample_of(const Sweep& sweep) {
  const uint64_t limit =
      (UINT64_MAX >> 8) / std::max<size_t>(sweep.reflections.size() / (2 * kSampleSize), 1);
  Sample sample;
  for (const Reflection& r : sweep.reflections) {
    if (const uint64_t hash = hash_of(r.predicted.hkl); hash <= limit && estimate_in(r).exists()) {
      sample.emplace_back(hash, &r);
    }
  }
  std::ranges::sort(sample);
  sample.resize(std::min(sample.size(), kSampleSize));
  return sample;
}

double i_over_sigma(const Reflection& r) {
  return estimate_in(r).value / std::sqrt(estimate_in(r).variance);
}

bool is_copy(const Sample& copy, const Sample& original) {
  std::vector<double> weak;
  size_t equal = 0;
  for (const auto& [hash, r] : copy) {
    // A reflection may be measured several times in one sweep, and its copy is on the same frame.
    const auto others = std::ranges::equal_range(original, hash, {}, &Sample::value_type::first);
    if (others.empty()) continue;
    const auto is_equal = [&, own = r](const auto& other) {
      return i_over_sigma(*other.second) == i_over_sigma(*own);
    };
    equal += std::ranges::any_of(others, is_equal) ? 1 : 0;
    const Reflection& other = *std::ranges::min(others, {}, [own = r](const auto& o) {
                                 return std::abs(o.second->predicted.z - own->predicted.z);
                               }).second;
    if (std::abs(i_over_sigma(*r) + i_over_sigma(other)) < 2 * kWeak) {
      weak.push_back(std::abs(i_over_sigma(*r) - i_over_sigma(other)));
    }
  }
  return (equal >= kMinCompared && 2 * equal > copy.size()) ||
         (weak.size() >= kMinCompared && median(weak) < kMaxCopyDifference);
}

}  // namespace

std::vector<DuplicateSweep> find_duplicate_sweeps(const std::vector<Sweep>& sweeps) {
  std::vector<DuplicateSweep> found;
  std::vector<Sample> samples;
  std::multimap<uint64_t, size_t> owners;
  for (size_t n = 0; n < sweeps.size() && sweeps.size() > 1; ++n) {
    const Sample& own = samples.emplace_back(sample_of(sweeps[n]));
    std::set<uint64_t> hashes;
    for (const auto& entry : own) hashes.insert(entry.first);
    std::map<size_t, size_t> shared;
    for (const uint64_t hash : hashes) {
      for (auto [owner, end] = owners.equal_range(hash); owner != end; ++owner) {
        ++shared[owner->second];
      }
    }
    const auto original = std::ranges::find_if(shared, [&](const auto& other) {
      return 2 * other.second > hashes.size() && is_copy(own, samples[other.first]);
    });
    if (original != shared.end()) {
      found.push_back({n, original->first});
      continue;
    }
    for (const uint64_t hash : hashes) owners.emplace(hash, n);
  }
  return found;
}

size_t remove_repeated_rows(Sweep& sweep) {
  std::set<std::tuple<Miller, double, float, float>> seen;
  const auto is_repeat = [&](const Reflection& r) {
    return estimate_in(r).exists() && !seen.emplace(r.predicted.hkl, r.predicted.z,
                                                    estimate_in(r).value, estimate_in(r).variance)
                                           .second;
  };
  // Rounded values agree by chance now and then, but not in a quarter of the rows.
  const Sample sample = sample_of(sweep);
  const auto repeats =
      std::ranges::count_if(sample, [&](const auto& entry) { return is_repeat(*entry.second); });
  if (sample.size() < kMinCompared || 4 * repeats < std::ssize(sample)) return 0;
  seen.clear();
  return std::erase_if(sweep.reflections, is_repeat);
}

}  // namespace harker
