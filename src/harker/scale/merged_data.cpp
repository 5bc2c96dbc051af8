#include "harker/scale/merged_data.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/crystal/lattice.h"
#include "harker/scale/resolution_trend.h"

namespace harker {

void add_amplitudes(MergedData& data) {
  const SpaceGroup& group = data.group;
  const ReciprocalBasis basis = data.cell.reciprocal_basis();
  const auto s2_of = [&](const MergedReflection& r) {
    return (basis * r.hkl.real()).length_squared();
  };
  const ResolutionTrend wilson(ordered_collect<ResolutionTrend::Point>(
      data.reflections.size(), 4096, [&](auto& points, size_t i) {
        const MergedReflection& r = data.reflections[i];
        const double epsilon = group.epsilon(r.hkl);
        points.push_back({s2_of(r), r.intensity.value / epsilon, r.intensity.sigma / epsilon});
      }));
  parallel_each(data.reflections.size(), 2048, [&](size_t i) {
    MergedReflection& r = data.reflections[i];
    const double expected = wilson.at(s2_of(r)) * group.epsilon(r.hkl);
    const bool centric = group.is_centric(r.hkl);
    r.amplitude = posterior_amplitude(r.intensity, expected, centric);
    r.amplitude_plus = posterior_amplitude(r.intensity_plus, expected, centric);
    r.amplitude_minus = posterior_amplitude(r.intensity_minus, expected, centric);
  });
}

void adopt_free_flags(const MergedData& reference, MergedData& data) {
  const auto& known = reference.reflections;
  for (MergedReflection& r : data.reflections) {
    const auto same = std::ranges::lower_bound(known, r.hkl, {}, &MergedReflection::hkl);
    if (same != known.end() && same->hkl == r.hkl) r.free_flag = same->free_flag;
  }
}

void add_free_flags(MergedData& data, int sets) {
  const BasisChange reduce = to_reduced(data.cell, data.group);
  const LaueGroup lattice = lattice_symmetry(reduce.apply(data.cell), kObliquityTolerance);
  parallel_each(data.reflections.size(), 2048, [&](size_t i) {
    MergedReflection& r = data.reflections[i];
    if (r.free_flag >= 0) return;
    const uint64_t family = lattice.representative(reduce.apply(r.hkl).value_or(r.hkl)).key();
    r.free_flag = static_cast<int>(Random(0, family).bits() % sets);
  });
}

}  // namespace harker
