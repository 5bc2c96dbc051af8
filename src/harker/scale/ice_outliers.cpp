#include "harker/scale/ice_outliers.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/experiment/ice.h"

namespace harker {
namespace {

// A ring is judged against its flanks: the reflections within this of it, in 1/A, and on no ring.
constexpr double kFlank = 0.025;
// A small molecule has fewer reflections than this in a flank, too few to say what is usual.
constexpr size_t kMinInFlank = 40;
// An outlier exceeds the flanks' 99th percentile by this factor. In Wilson's distribution that is
// 16 times the mean, which one acentric reflection in 10^7 reaches.
constexpr double kOutlierFactor = 3.5, kWilson99 = 4.6;
// Centric intensities are divided by this, since their distribution reaches nearly twice as far up.
constexpr double kCentricTail = 1.7;
// Stacked bases and aromatic rings lie this far apart, in A, and diffract strongly on a ring of
// ice.
constexpr double kStackingDistance = 3.44;

struct NearIce {
  size_t index = 0;
  double s = 0, value = 0;
  int ring = -1;
};

std::vector<size_t> outliers_on_ring(int ring, const std::vector<NearIce>& uniques) {
  std::array<std::vector<double>, 2> flanks, sizes;
  std::vector<double> on_ring;
  for (const NearIce& u : uniques) {
    if (u.ring == ring) on_ring.push_back(u.value);
    if (u.ring >= 0 || std::abs(u.s - ice_rings()[ring]) > kFlank) continue;
    const int side = u.s > ice_rings()[ring] ? 1 : 0;
    flanks[side].push_back(u.value);
    sizes[side].push_back(std::abs(u.value));
  }
  if (on_ring.empty() || std::min(flanks[0].size(), flanks[1].size()) < kMinInFlank) return {};
  // Intensities may fall steeply across a ring, so the stronger flank says what is usual.
  const std::vector<double>& stronger = sizes[mean_of(sizes[1]) > mean_of(sizes[0]) ? 1 : 0];
  const double usual_size = mean_of(stronger);
  // A centre of symmetry or a pseudo-translation spreads intensities wider than Wilson's law does.
  const double spread = std::max(usual_size, quantile(stronger, 0.99) / kWilson99);
  const double limit = kOutlierFactor * kWilson99 * spread;
  std::vector<double> rest = on_ring;
  const size_t over_limit =
      std::erase_if(rest, [&](double value) { return std::abs(value) > limit; });
  const auto [low, high] = std::minmax({mean_of(flanks[0]), mean_of(flanks[1])});
  // The ring's mean may differ from the flanks' by 30%, and by six standard errors.
  const double allowed =
      0.3 * usual_size + 6 * spread / std::sqrt(static_cast<double>(on_ring.size()));
  const bool is_whole_ring_bad = over_limit > 5 + on_ring.size() / 20 ||
                                 mean_of(rest) > high + allowed || mean_of(rest) < low - allowed;
  std::vector<size_t> rejected;
  for (const NearIce& u : uniques) {
    if (u.ring == ring && (is_whole_ring_bad || std::abs(u.value) > limit)) {
      rejected.push_back(u.index);
    }
  }
  return rejected;
}

}  // namespace

IceOutliers reject_ice(ScaleResult& scaled) {
  Equivalents& equivalents = scaled.equivalents;
  const auto uniques =
      ordered_collect<NearIce>(equivalents.size(), 4096, [&](auto& found, size_t i) {
        const Miller& hkl = equivalents.hkl(i);
        const Mean mean = Mean::of(equivalents[i]);
        if (mean.count == 0 || scaled.group.is_absent(hkl)) return;
        const double s = std::sqrt(equivalents[i].front().s2);
        found.push_back({i, s,
                         mean.value / (scaled.group.epsilon(hkl) *
                                       (scaled.group.is_centric(hkl) ? kCentricTail : 1)),
                         ice_ring_at(s)});
      });
  std::vector<std::vector<size_t>> rejected(ice_rings().size());
  parallel_for(rejected.size(), [&](size_t ring) {
    rejected[ring] = outliers_on_ring(static_cast<int>(ring), uniques);
  });
  // Ice that gives the ring at the stacking distance gives others too.
  if (std::ranges::count_if(rejected, [](const auto& ring) { return !ring.empty(); }) == 1) {
    rejected[ice_ring_at(1 / kStackingDistance)].clear();
  }
  IceOutliers outliers;
  for (size_t ring = 0; ring < rejected.size(); ++ring) {
    if (!rejected[ring].empty()) outliers.spacings.push_back(1 / ice_rings()[ring]);
    outliers.reflections += rejected[ring].size();
    for (const size_t i : rejected[ring]) {
      for (Observation& o : equivalents[i]) o.is_outlier = true;
    }
  }
  return outliers;
}

}  // namespace harker
