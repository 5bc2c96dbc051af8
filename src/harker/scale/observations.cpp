#include "harker/scale/observations.h"

#include "harker/core/error.h"
#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr double kLeastPartiality = 0.5;
// How wrong the rocking curve may be about the part that lies beyond the frames.
constexpr double kPartialityError = 0.2;
constexpr int kPlaceBits = 27;

Observation observe(const Experiment& experiment, const Reflection& reflection) {
  const Prediction& p = reflection.predicted;
  const double factor = p.correction() / reflection.partiality;
  const double doubt =
      kPartialityError * std::max(0.98 - reflection.partiality, 0.0) / reflection.partiality;
  const auto corrected = [&](const Estimate& e) {
    if (!e.exists()) return Estimate();
    return Estimate{static_cast<float>(e.value * factor),
                    static_cast<float>((e.variance + square(doubt * e.value)) * square(factor))};
  };
  const Panel& panel = experiment.detector.panels[p.impact.panel];
  const Vec3 ray =
      experiment.goniometer.at(experiment.scan.angle_at(p.z)).transposed() * p.s1.unit();
  return {.hkl = p.hkl,
          .z = static_cast<float>(p.z),
          .s2 = 1 / square(p.d),
          .ray = {static_cast<float>(ray.x), static_cast<float>(ray.y), static_cast<float>(ray.z)},
          .quantum = static_cast<float>(panel.gain_is_known ? factor * panel.gain : 0),
          .fitted = corrected(reflection.fitted),
          .summed = corrected(reflection.summed),
          .raw = corrected(reflection.fitted.exists() ? reflection.fitted : reflection.summed)};
}

}  // namespace

std::vector<Observation> gather_observations(const std::vector<Sweep>& sweeps,
                                             const ResolutionRange& range) {
  std::vector<Observation> all;
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const Sweep& sweep = sweeps[n];
    auto more =
        ordered_collect<Observation>(sweep.reflections.size(), 4096, [&](auto& found, size_t i) {
          const Reflection& r = sweep.reflections[i];
          if (r.failure != Failure::none || r.partiality < kLeastPartiality ||
              !range.contains(r.predicted.d) ||
              sweep.experiment.scan.is_excluded(static_cast<int>(std::floor(r.predicted.z)) + 1)) {
            return;
          }
          Observation o = observe(sweep.experiment, r);
          o.sweep = static_cast<uint32_t>(n);
          o.row = static_cast<uint32_t>(i);
          if (o.raw.exists() && std::isfinite(o.raw.value + o.raw.variance)) found.push_back(o);
        });
    if (all.empty()) std::swap(all, more);
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

Equivalents::Equivalents(std::vector<Observation> observations, const SpaceGroup& group,
                         const Cell& cell) {
  if (observations.size() >= size_t{1} << kPlaceBits) {
    throw InputError("there are more than 134 million observations: give --d-min, or fewer sweeps");
  }
  // Sorting keys that end in the observation's place leaves no ties, and so only one order.
  std::vector<uint64_t> keys(observations.size());
  const ReciprocalBasis basis = cell.reciprocal_basis();
  parallel_blocks(keys.size(), 4096, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      Observation& o = observations[i];
      const AsuIndex asu = group.to_asu(o.hkl);
      o.isym = static_cast<uint8_t>(asu.isym);
      o.is_minus = asu.isym % 2 == 0 && !group.is_centric(asu.hkl);
      o.s2 = static_cast<float>((basis * asu.hkl.real()).length_squared());
      keys[i] = (asu.hkl.key() << 1 | static_cast<uint64_t>(o.is_minus)) << kPlaceBits | i;
    }
  });
  parallel_sort(keys);
  reserve_in_parallel(all_, keys.size());
  all_.resize(keys.size());
  parallel_blocks(keys.size(), 4096, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      all_[i] = observations[keys[i] % (size_t{1} << kPlaceBits)];
    }
  });
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint64_t key = keys[i] >> (kPlaceBits + 1);
    if (i > 0 && key == keys[i - 1] >> (kPlaceBits + 1)) continue;
    unique_.push_back(Miller::from_key(key));
    start_.push_back(i);
  }
  start_.push_back(keys.size());
}

}  // namespace harker
