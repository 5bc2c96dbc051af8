#include "harker/scale/merge.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/crystal/lattice.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

constexpr int kFreeSets = 20;

Measured measured(const Mean& mean) {
  return mean.count > 0 ? Measured{mean.value, mean.sigma()} : Measured();
}

}  // namespace

std::vector<MergedReflection> merge(const ScaleResult& scaled, double d_min) {
  const Equivalents& equivalents = scaled.equivalents;
  const SpaceGroup& group = scaled.group;
  const BasisChange reduce = to_reduced(scaled.cell, group);
  const LaueGroup lattice = lattice_symmetry(reduce.apply(scaled.cell), kObliquityTolerance);
  auto merged =
      ordered_collect<MergedReflection>(equivalents.size(), 2048, [&](auto& found, size_t i) {
        const Miller& hkl = equivalents.hkl(i);
        if (equivalents[i].front().s2 * square(d_min) > 1 || group.is_absent(hkl)) return;
        const auto [plus, minus] = friedel_halves(equivalents[i]);
        const uint64_t family = lattice.representative(reduce.apply(hkl).value_or(hkl)).key();
        found.push_back(
            {.hkl = hkl,
             .intensity = measured(Mean::of(equivalents[i])),
             .intensity_plus = measured(Mean::of(plus)),
             .intensity_minus = measured(Mean::of(group.is_centric(hkl) ? plus : minus)),
             .free_flag = static_cast<int>(Random(0, family).bits() % kFreeSets)});
      });

  const ReciprocalBasis basis = scaled.cell.reciprocal_basis();
  const auto s2_of = [&](const MergedReflection& r) {
    return (basis * r.hkl.real()).length_squared();
  };
  const ResolutionTrend wilson(
      ordered_collect<ResolutionTrend::Point>(merged.size(), 4096, [&](auto& points, size_t i) {
        const MergedReflection& r = merged[i];
        const double epsilon = group.epsilon(r.hkl);
        points.push_back({s2_of(r), r.intensity.value / epsilon, r.intensity.sigma / epsilon});
      }));
  parallel_blocks(merged.size(), 2048, [&](size_t begin, size_t end) {
    for (MergedReflection& r : std::span(merged).subspan(begin, end - begin)) {
      const double expected = wilson.at(s2_of(r)) * group.epsilon(r.hkl);
      const bool centric = group.is_centric(r.hkl);
      r.amplitude = posterior_amplitude(r.intensity, expected, centric);
      r.amplitude_plus = posterior_amplitude(r.intensity_plus, expected, centric);
      r.amplitude_minus = posterior_amplitude(r.intensity_minus, expected, centric);
    }
  });
  return merged;
}

}  // namespace harker
