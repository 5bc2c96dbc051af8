#include "harker/scale/ice_outliers.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/experiment/ice.h"

namespace harker {
namespace {

// In 1/A. A small molecule has too few reflections this near a ring to say what is usual.
constexpr double kFlank = 0.015;
constexpr size_t kLeastInFlank = 100;

struct Unique {
  size_t place = 0;
  double s = 0, value = 0;
  int ring = -1;
};

double mean_of(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  return sum / static_cast<double>(values.size());
}

std::vector<size_t> spoilt_on(int ring, const std::vector<Unique>& uniques) {
  std::array<std::vector<double>, 2> flanks;
  std::vector<double> on_ring, sizes;
  for (const Unique& u : uniques) {
    if (u.ring == ring) on_ring.push_back(u.value);
    if (u.ring >= 0 || std::abs(u.s - ice_rings()[ring]) > kFlank) continue;
    flanks[u.s > ice_rings()[ring] ? 1 : 0].push_back(u.value);
    sizes.push_back(std::abs(u.value));
  }
  if (on_ring.empty() || sizes.size() < kLeastInFlank ||
      std::min(flanks[0].size(), flanks[1].size()) < kLeastInFlank / 4) {
    return {};
  }
  const double greatest = 3.5 * quantile(sizes, 0.99), usual_size = mean_of(sizes);
  std::vector<double> rest = on_ring;
  const size_t huge = std::erase_if(rest, [&](double value) { return std::abs(value) > greatest; });
  const auto [low, high] = std::minmax({mean_of(flanks[0]), mean_of(flanks[1])});
  const double allowed = usual_size * (0.3 + 6 / std::sqrt(static_cast<double>(on_ring.size())));
  const bool is_all_spoilt = huge > 5 + on_ring.size() / 20 || mean_of(rest) > high + allowed ||
                             mean_of(rest) < low - allowed;
  std::vector<size_t> spoilt;
  for (const Unique& u : uniques) {
    if (u.ring == ring && (is_all_spoilt || std::abs(u.value) > greatest)) {
      spoilt.push_back(u.place);
    }
  }
  return spoilt;
}

}  // namespace

IceOutliers reject_ice(ScaleResult& scaled) {
  Equivalents& equivalents = scaled.equivalents;
  const auto uniques =
      ordered_collect<Unique>(equivalents.size(), 4096, [&](auto& found, size_t i) {
        const Miller& hkl = equivalents.hkl(i);
        const Mean mean = Mean::of(equivalents[i]);
        if (mean.count == 0 || scaled.group.is_absent(hkl)) return;
        const double s = std::sqrt(equivalents[i].front().s2);
        // Centric reflections reach twice as far up.
        found.push_back(
            {i, s,
             mean.value / (scaled.group.epsilon(hkl) * (scaled.group.is_centric(hkl) ? 1.7 : 1)),
             ice_ring_at(s)});
      });
  std::vector<std::vector<size_t>> spoilt(ice_rings().size());
  parallel_for(spoilt.size(),
               [&](size_t ring) { spoilt[ring] = spoilt_on(static_cast<int>(ring), uniques); });
  IceOutliers outliers;
  for (size_t ring = 0; ring < spoilt.size(); ++ring) {
    if (!spoilt[ring].empty()) outliers.spacings.push_back(1 / ice_rings()[ring]);
    outliers.reflections += spoilt[ring].size();
    for (const size_t i : spoilt[ring]) {
      for (Observation& o : equivalents[i]) o.is_outlier = true;
    }
  }
  return outliers;
}

}  // namespace harker
