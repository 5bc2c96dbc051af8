#include "harker/scale/merge.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"

namespace harker {
namespace {

SetSummary summary_of(std::span<const Observation> set) {
  SetSummary summary{Mean::of(set)};
  int left = summary.mean.count;
  if (left < 2) return summary;
  // Deals the observations at random into two halves of equal size.
  Random random(set.front().hkl.key());
  int wanted = (left + static_cast<int>(random.bits() % 2)) / 2;
  for (const Observation& o : set) {
    if (o.is_outlier) continue;
    const bool first = random.uniform() * left-- < wanted;
    wanted -= static_cast<int>(first);
    summary.halves[first ? 0 : 1].add(o);
    summary.spread += std::abs(o.scaled() - summary.mean.value);
    summary.intensity += o.scaled();
  }
  return summary;
}

Measured measured(const Mean& mean) {
  return mean.count > 0 ? Measured{mean.value, mean.sigma()} : Measured();
}

UniqueSummary unique_summary_of(std::span<const Observation> set) {
  const auto [plus, minus] = friedel_mates(set);
  const SetSummary both = summary_of(set);
  return {both,
          {summary_of(plus), summary_of(minus)},
          set.size() - static_cast<size_t>(both.mean.count)};
}

}  // namespace

Uniques uniques_of(const ScaleResult& scaled) {
  const Equivalents& equivalents = scaled.equivalents;
  Uniques uniques{scaled.group, scaled.cell};
  for (size_t i = 0; i < equivalents.size(); ++i) {
    uniques.indices.push_back(equivalents.hkl(i));
    uniques.s2.push_back(equivalents[i].front().s2);
  }
  uniques.summary = [&equivalents](size_t i) { return unique_summary_of(equivalents[i]); };
  return uniques;
}

Uniques uniques_of(const ScaleResult& scaled, const std::vector<bool>& is_wanted) {
  Uniques uniques{scaled.group, scaled.cell};
  auto summaries = std::make_shared<std::vector<UniqueSummary>>();
  std::vector<Observation> own;
  for (size_t i = 0; i < scaled.equivalents.size(); ++i) {
    own.clear();
    std::ranges::copy_if(scaled.equivalents[i], std::back_inserter(own),
                         [&](const Observation& o) { return is_wanted[o.sweep]; });
    const UniqueSummary summary = unique_summary_of(own);
    if (summary.both.mean.count == 0) continue;
    uniques.indices.push_back(scaled.equivalents.hkl(i));
    uniques.s2.push_back(own.front().s2);
    summaries->push_back(summary);
  }
  uniques.summary = [summaries](size_t i) { return (*summaries)[i]; };
  return uniques;
}

std::vector<MergedReflection> merge(const Uniques& uniques, double d_min) {
  const SpaceGroup& group = uniques.group;
  MergedData data{group, uniques.cell};
  data.reflections =
      ordered_collect<MergedReflection>(uniques.indices.size(), 2048, [&](auto& found, size_t i) {
        const Miller& hkl = uniques.indices[i];
        if (uniques.s2[i] * square(d_min) > 1 || group.is_absent(hkl)) return;
        const UniqueSummary summary = uniques.summary(i);
        if (summary.both.mean.count == 0) return;
        found.push_back(
            {.hkl = hkl,
             .intensity = measured(summary.both.mean),
             .intensity_plus = measured(summary.mates[0].mean),
             .intensity_minus = measured(summary.mates[group.is_centric(hkl) ? 0 : 1].mean),
             .free_flag = -1});
      });
  add_free_flags(data);
  add_amplitudes(data);
  return std::move(data.reflections);
}

}  // namespace harker
