#include "harker/scale/damage.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A sweep is cut into blocks of frames, of which the first third stand for the undamaged crystal.
constexpr int kBlocks = 20, kEarlyBlocks = 7;
// A block with fewer comparisons has too uncertain a median, and is passed over.
constexpr size_t kMinPerBlock = 25;
// Frames with over twice the variance that they are weighted by do more harm than good.
constexpr double kDamagedChi2Ratio = 3;
// The median |dI| / I must also be large, since in precise data a trifling change is significant.
constexpr double kMinChange = 0.1;
// In A^2. If the relative B factor rises by less, the beam is not what changed the intensities.
constexpr double kMinBRise = 1;
// The fraction of the unique reflections that may be lost with a sweep's damaged frames.
constexpr double kMaxUniquesLost = 0.02;
// Only an early mean of at least this I/sigma can show a relative change.
constexpr double kMinEarlyIOverSigma = 5;

struct Comparison {
  uint32_t sweep = 0;
  int block = 0;
  // The difference from the mean of the early observations: in sigmas, and as a fraction of it.
  double sigmas = 0, change = 0;
};

int block_of(const Observation& o, const std::vector<Sweep>& sweeps) {
  const Scan& scan = sweeps[o.sweep].experiment.scan;
  return std::clamp(static_cast<int>((o.z - scan.z_begin()) * kBlocks / scan.frames.count()), 0,
                    kBlocks - 1);
}

// Compares each observation with the mean of the other early ones. The fitted error model has
// absorbed the damage, so the default one serves here.
void compare(std::span<const Observation> set, const std::vector<Sweep>& sweeps,
             std::vector<Comparison>& found) {
  double sum = 0, variance = 0, count = 0;
  const auto own_variance = [](const Observation& o) {
    return o.raw.variance / square(o.scale) + square(ErrorModel().b * o.scaled());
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
    if (square(mean) < square(kMinEarlyIOverSigma) * of_mean || mean <= 0) continue;
    const double gap = std::abs(o.scaled() - mean);
    found.push_back({o.sweep, block, gap / std::sqrt(own_variance(o) + of_mean), gap / mean});
  }
}

// The first block of the damaged end of a sweep, and that end's chi-squared ratio.
std::pair<int, double> first_damaged(const std::vector<Comparison>& comparisons, size_t sweep) {
  std::array<std::vector<double>, kBlocks> sigmas, changes;
  std::vector<double> early, late;
  for (const Comparison& c : comparisons) {
    if (c.sweep != sweep) continue;
    (c.block < kEarlyBlocks ? early : sigmas[c.block]).push_back(c.sigmas);
    changes[c.block].push_back(c.change);
  }
  const double usual =
      early.size() < kMinPerBlock ? kNotMeasured : std::max(kSigmaPerMad * median(early), 0.8);
  const auto chi2_ratio = [&](const std::vector<double>& values) {
    return square(kSigmaPerMad * median(values) / usual);
  };
  int first = kBlocks;
  for (int block = kBlocks - 1; block >= kEarlyBlocks; --block) {
    if (sigmas[block].size() < kMinPerBlock) continue;
    const bool is_damaged =
        chi2_ratio(sigmas[block]) > kDamagedChi2Ratio && median(changes[block]) > kMinChange;
    if (!is_damaged) break;
    first = block;
    late.insert(late.end(), sigmas[block].begin(), sigmas[block].end());
  }
  return {first, chi2_ratio(late)};
}

// The earliest block at which a sweep can be cut without losing too many unique reflections.
int earliest_cut(const std::vector<Sweep>& sweeps, const Equivalents& equivalents, size_t sweep,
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
  double spare = kMaxUniquesLost * static_cast<double>(equivalents.size());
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

std::vector<DamagedFrames> find_damaged_frames(const std::vector<Sweep>& sweeps,
                                               const ScaleResult& scaled) {
  const Equivalents& equivalents = scaled.equivalents;
  const std::vector<size_t> sample = spread_indices(equivalents.size(), 20000);
  const auto comparisons =
      ordered_collect<Comparison>(sample.size(), 512, [&](auto& found, size_t i) {
        for (const auto set : friedel_mates(equivalents[sample[i]])) compare(set, sweeps, found);
      });
  std::vector<DamagedFrames> damaged;
  std::vector<int> cuts(sweeps.size(), kBlocks);
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const FrameRange& range = sweeps[n].experiment.scan.frames;
    if (range.count() < kBlocks || b_rise(scaled.frames[n]) < kMinBRise) continue;
    const auto [first, chi2_ratio] = first_damaged(comparisons, n);
    if (first < kBlocks) cuts[n] = std::max(first, earliest_cut(sweeps, equivalents, n, cuts));
    if (cuts[n] < kBlocks) {
      damaged.push_back(
          {n, {range.first + cuts[n] * range.count() / kBlocks, range.last}, chi2_ratio});
    }
  }
  return damaged;
}

}  // namespace harker
