#include "harker/model/observed.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

// The scale alone has up to ten parameters for few data; fewer reflections could not judge a model.
constexpr size_t kMinReflections = 40;
// Noise and multiple scattering leave a little in absent reflections. So one counts as present only
// above this fraction of the expected intensity, and above this I/sigma.
constexpr double kPresentFraction = 0.1, kPresentSigmas = 5;

}  // namespace

Observed Observed::of(const MergedData& data, const ResolutionRange& range) {
  Observed observed{UnitCell(data.cell, data.group)};
  observed.rows =
      ordered_collect<Amplitude>(data.reflections.size(), 4096, [&](auto& rows, size_t i) {
        const MergedReflection& r = data.reflections[i];
        const Vec3 s = observed.crystal.reciprocal(r.hkl);
        if (!(r.amplitude.value >= 0) || !range.contains(1 / s.length()) ||
            data.group.is_absent(r.hkl)) {
          return;
        }
        const double f = r.amplitude.value, sigma = r.amplitude.sigma > 0 ? r.amplitude.sigma : 0;
        const bool is_centric = data.group.is_centric(r.hkl);
        rows.push_back(
            {r.hkl, s, s.length_squared(), f, sigma,
             std::isfinite(r.intensity.value) ? r.intensity : Measured{f * f, 2 * f * sigma},
             is_centric ? kNotMeasured : r.amplitude_plus.value - r.amplitude_minus.value,
             static_cast<uint32_t>(i), static_cast<uint8_t>(data.group.epsilon(r.hkl)), is_centric,
             r.free_flag == 0});
      });
  observed.rows = sorted_by(observed.rows, &Amplitude::s2);
  const auto usable = static_cast<size_t>(std::ranges::count_if(
      observed.rows, [](const Amplitude& a) { return !a.is_free && a.f > 0; }));
  if (usable < kMinReflections) {
    throw NoResult("too_few_reflections",
                   fmt::format("Only {} reflections can be used, too few to judge a model. Check "
                               "--d-min, --d-max and --labels.",
                               usable));
  }
  return observed;
}

Observed Observed::to(double d_min, size_t min_count) const {
  const auto inside = static_cast<size_t>(
      std::ranges::upper_bound(rows, 1 / square(d_min), {}, &Amplitude::s2) - rows.begin());
  const size_t count = std::min(std::max({inside, min_count, 2 * kMinReflections}), rows.size());
  return {crystal, {rows.begin(), rows.begin() + static_cast<ptrdiff_t>(count)}};
}

Observed Observed::without_free() const {
  Observed working = *this;
  std::erase_if(working.rows, [](const Amplitude& a) { return a.is_free; });
  return working;
}

Observed Observed::in_group(const SpaceGroup& group) const {
  Observed other{UnitCell(crystal.cell(), group), rows};
  std::erase_if(other.rows,
                [&](const Amplitude& a) { return a.epsilon > 1 && group.is_absent(a.hkl); });
  return other;
}

std::vector<Vec3> Observed::vectors() const {
  std::vector<Vec3> all(rows.size());
  std::ranges::transform(rows, all.begin(), &Amplitude::s);
  return all;
}

std::vector<double> smoothed_means(std::span<const Amplitude> rows,
                                   const std::function<double(size_t)>& intensity) {
  std::vector<double> expected(rows.size());
  parallel_each(rows.size(), 1024, [&](size_t i) {
    if (!rows[i].is_free) expected[i] = intensity(i) / rows[i].epsilon;
  });
  std::vector<ResolutionTrend::Point> points;
  points.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].is_free) points.push_back({rows[i].s2, expected[i], 0});
  }
  const ResolutionTrend trend(std::move(points));
  parallel_each(rows.size(), 1024,
                [&](size_t i) { expected[i] = trend.at(rows[i].s2) * rows[i].epsilon; });
  return expected;
}

std::vector<SpaceGroup> possible_groups(const Observed& observed) {
  const auto& rows = observed.rows;
  const std::vector<double> expected =
      smoothed_means(rows, [&](size_t i) { return square(rows[i].f); });
  std::vector<SpaceGroup> groups = observed.crystal.group().screw_variants();
  std::erase_if(groups, [&](const SpaceGroup& group) {
    int forbidden = 0, present = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Amplitude& a = rows[i];
      if (a.epsilon == 1 || a.is_free || !group.is_absent(a.hkl)) continue;
      ++forbidden;
      const double limit =
          std::max(kPresentFraction * expected[i], kPresentSigmas * a.intensity.sigma);
      present += a.intensity.value > limit ? 1 : 0;
    }
    // One reflection may be an outlier; two, and over a fifth of the absences, refute the group.
    return present >= 2 && 5 * present > forbidden;
  });
  return groups;
}

}  // namespace harker
