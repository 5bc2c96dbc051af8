#include "harker/scale/strays.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A shell from 1/d^2 to this multiple of it holds half as many reflections again as lie inside it.
constexpr double kMinEmptyShell = 1.3;
// The reflections are judged in bins of this many, by the 95th percentile of F^2 / epsilon. That is
// 3 times the mean for acentric ones, so an outlier has an E^2 of 36, which even anisotropy and
// translational NCS do not give. A centric distribution reaches nearly twice as far.
constexpr size_t kWilsonBin = 150;
constexpr double kWilsonOutlier = 12, kCentricReach = 1.7;

std::string named_with_others(const std::vector<Miller>& all) {
  return fmt::format("{} {} {}{}", all[0].h, all[0].k, all[0].l,
                     all.size() > 1 ? fmt::format(" and {} more", all.size() - 1) : "");
}

}  // namespace

double stray_limit(std::vector<double> s2) {
  constexpr size_t kMinCount = 200, kOneIn = 100;
  if (s2.size() < kMinCount) return HUGE_VAL;
  const auto tail = s2.end() - static_cast<ptrdiff_t>(s2.size() / kOneIn) - 1;
  std::ranges::nth_element(s2, tail);
  std::sort(tail, s2.end());
  const auto gap =
      std::adjacent_find(tail, s2.end(), [](double a, double b) { return b > kMinEmptyShell * a; });
  return gap == s2.end() ? HUGE_VAL : (gap[0] + gap[1]) / 2;
}

std::vector<std::string> remove_strays(MergedData& data) {
  std::vector<MergedReflection>& rows = data.reflections;
  const ReciprocalBasis basis = data.cell.reciprocal_basis();
  std::vector<double> s2(rows.size()), level(rows.size());
  parallel_each(rows.size(), 8192, [&](size_t i) {
    const Miller& hkl = rows[i].hkl;
    s2[i] = (basis * hkl.real()).length_squared();
    level[i] = std::fmax(square(rows[i].amplitude.value), 0) / data.group.epsilon(hkl) /
               (data.group.is_centric(hkl) ? kCentricReach : 1);
  });
  const double limit = stray_limit(s2);
  const std::vector<size_t> order =
      sorted_by(spread_indices(rows.size(), rows.size()), [&](size_t i) { return s2[i]; });
  std::vector<Miller> far, wild;
  const size_t bins = rows.size() / kWilsonBin;
  for (size_t bin = 0; bin < bins; ++bin) {
    const auto members =
        std::span(order).first((bin + 1) * rows.size() / bins).subspan(bin * rows.size() / bins);
    std::vector<double> levels(members.size());
    std::ranges::transform(members, levels.begin(), [&](size_t i) { return level[i]; });
    // Intensities fall steeply over the first bin, and bulk solvent raises the very first of them.
    const double bar =
        kWilsonOutlier * quantile(levels, bin == 0 ? 0.98 : 0.95) * (bin == 0 ? 3 : 1);
    for (const size_t i : members) {
      if (s2[i] <= limit && (level[i] <= bar || bar == 0)) continue;
      (s2[i] > limit ? far : wild).push_back(std::exchange(rows[i].hkl, {}));
    }
  }
  std::erase_if(rows, [](const MergedReflection& r) { return r.hkl.is_origin(); });
  std::vector<std::string> notes;
  if (!far.empty()) {
    notes.push_back(fmt::format("Left out for lying far beyond the other data: the reflection {}.",
                                named_with_others(far)));
  }
  if (!wild.empty()) {
    notes.push_back(
        fmt::format("Left out as an outlier, far too strong for its resolution: the reflection {}.",
                    named_with_others(wild)));
  }
  return notes;
}

}  // namespace harker
