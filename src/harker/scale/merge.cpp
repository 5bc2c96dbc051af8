#include "harker/scale/merge.h"

#include "harker/core/parallel.h"

namespace harker {
namespace {

Measured measured(const Mean& mean) {
  return mean.count > 0 ? Measured{mean.value, mean.sigma()} : Measured();
}

}  // namespace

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
