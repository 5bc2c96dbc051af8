#include "harker/scale/damage.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Each sweep is cut into blocks, of which the first few show the crystal as it was.
constexpr int kBlocks = 20, kEarlyBlocks = 7;
constexpr size_t kLeastPerBlock = 25;
// Frames with twice the variance that they are weighed by do more harm than good.
constexpr double kSpoiltMisfit = 3;
constexpr double kLeastChange = 0.1, kLeastBRise = 1, kMostUniquesLost = 0.02;

struct Comparison {
  uint32_t sweep = 0;
  int block = 0;
  // From the early observations' mean: in counting errors, and as a share of it.
  double sigmas = 0, change = 0;
};

int block_of(const Observation& o, const std::vector<Sweep>& sweeps) {
  const Scan& scan = sweeps[o.sweep].experiment.scan;
  return std::clamp(static_cast<int>((o.z - scan.z_begin()) * kBlocks / scan.frames.count()), 0,
                    kBlocks - 1);
}

// The fitted error model has taken the damage for noise, so a plain one serves here.
void compare(std::span<const Observation> set, const std::vector<Sweep>& sweeps,
             std::vector<Comparison>& found) {
  double sum = 0, variance = 0, count = 0;
  const auto own_variance = [](const Observation& o) {
    return o.raw.variance / square(o.scale) + square(0.03 * o.scaled());
  };
  for (const Observation& o : set) {
    if (block_of(o, sweeps) >= kEarlyBlocks) continue;
    sum += o.scaled();
    variance += own_variance(o);
    ++count;
  }
  for (const Observation& o : set) {
    const int block = block_of(o, sweeps);
    const double own = block < kEarlyBlocks ? 1 : 0, others = count - own;
    if (others < 1) continue;
    const double mean = (sum - own * o.scaled()) / others,
                 of_mean = (variance - own * own_variance(o)) / square(others);
    if (square(mean) < 25 * of_mean || mean <= 0) continue;
    const double gap = std::abs(o.scaled() - mean);
    found.push_back({o.sweep, block, gap / std::sqrt(own_variance(o) + of_mean), gap / mean});
  }
}

// The first block from which on all are spoilt, and their misfit.
std::pair<int, double> first_spoilt(const std::vector<Comparison>& comparisons, size_t sweep) {
  std::array<std::vector<double>, kBlocks> sigmas, changes;
  std::vector<double> early, late;
  for (const Comparison& c : comparisons) {
    if (c.sweep != sweep) continue;
    (c.block < kEarlyBlocks ? early : sigmas[c.block]).push_back(c.sigmas);
    changes[c.block].push_back(c.change);
  }
  const double usual =
      early.size() < kLeastPerBlock ? kNotMeasured : std::max(kSigmaPerMad * median(early), 0.8);
  const auto misfit = [&](const std::vector<double>& values) {
    return square(kSigmaPerMad * median(values) / usual);
  };
  int first = kBlocks;
  for (int block = kBlocks - 1; block >= kEarlyBlocks; --block) {
    if (sigmas[block].size() < kLeastPerBlock) continue;
    const bool is_spoilt =
        misfit(sigmas[block]) > kSpoiltMisfit && median(changes[block]) > kLeastChange;
    if (!is_spoilt) break;
    first = block;
    late.insert(late.end(), sigmas[block].begin(), sigmas[block].end());
  }
  return {first, misfit(late)};
}

// The first block from which on a sweep has few reflections that the frames that stay lack.
int first_spare(const std::vector<Sweep>& sweeps, const Equivalents& equivalents, size_t sweep,
                const std::vector<int>& cuts) {
  std::array<double, kBlocks> first_seen{};
  for (size_t i = 0; i < equivalents.size(); ++i) {
    int earliest = kBlocks;
    for (const Observation& o : equivalents[i]) {
      const int block = block_of(o, sweeps);
      if (block < cuts[o.sweep]) earliest = std::min(earliest, o.sweep == sweep ? block : 0);
    }
    if (earliest < kBlocks) ++first_seen[earliest];
  }
  int first = kBlocks;
  double spare = kMostUniquesLost * static_cast<double>(equivalents.size());
  while (first > 0 && first_seen[first - 1] <= spare) spare -= first_seen[--first];
  return first;
}

}  // namespace

double b_rise(const FrameScales& frames) {
  const auto tenth = static_cast<ptrdiff_t>(frames.b.size() / 10 + 1);
  return frames.b.empty() ? 0
                          : median({frames.b.end() - tenth, frames.b.end()}) -
                                median({frames.b.begin(), frames.b.begin() + tenth});
}

std::vector<SpoiltFrames> find_spoilt_frames(const std::vector<Sweep>& sweeps,
                                             const ScaleResult& scaled) {
  const Equivalents& equivalents = scaled.equivalents;
  const std::vector<size_t> sample = spread_indices(equivalents.size(), 20000);
  const auto comparisons =
      ordered_collect<Comparison>(sample.size(), 512, [&](auto& found, size_t i) {
        for (const auto set : friedel_halves(equivalents[sample[i]])) compare(set, sweeps, found);
      });
  std::vector<SpoiltFrames> spoilt;
  std::vector<int> cuts(sweeps.size(), kBlocks);
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const FrameRange& range = sweeps[n].experiment.scan.frames;
    if (range.count() < kBlocks || b_rise(scaled.frames[n]) < kLeastBRise) continue;
    const auto [first, misfit] = first_spoilt(comparisons, n);
    if (first < kBlocks) cuts[n] = std::max(first, first_spare(sweeps, equivalents, n, cuts));
    if (cuts[n] < kBlocks) {
      spoilt.push_back({n, {range.first + cuts[n] * range.count() / kBlocks, range.last}, misfit});
    }
  }
  return spoilt;
}

}  // namespace harker
