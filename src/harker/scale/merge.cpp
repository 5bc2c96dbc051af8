#include "harker/scale/merge.h"

#include "harker/core/parallel.h"

namespace harker {
namespace {

Measured measured(const Mean& mean) {
  return mean.count > 0 ? Measured{mean.value, mean.sigma()} : Measured();
}

}  // namespace

std::vector<MergedReflection> merge(const ScaleResult& scaled, double d_min) {
  const Equivalents& equivalents = scaled.equivalents;
  const SpaceGroup& group = scaled.group;
  MergedData data{group, scaled.cell};
  data.reflections =
      ordered_collect<MergedReflection>(equivalents.size(), 2048, [&](auto& found, size_t i) {
        const Miller& hkl = equivalents.hkl(i);
        if (equivalents[i].front().s2 * square(d_min) > 1 || group.is_absent(hkl)) return;
        const auto [plus, minus] = friedel_halves(equivalents[i]);
        found.push_back(
            {.hkl = hkl,
             .intensity = measured(Mean::of(equivalents[i])),
             .intensity_plus = measured(Mean::of(plus)),
             .intensity_minus = measured(Mean::of(group.is_centric(hkl) ? plus : minus)),
             .free_flag = -1});
      });
  add_free_flags(data);
  add_amplitudes(data);
  return std::move(data.reflections);
}

}  // namespace harker
