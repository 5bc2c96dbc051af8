#include "harker/scale/observations.h"

#include "harker/core/error.h"

namespace harker {
namespace {

// Below this, more of an intensity would come from the rocking curve than from the frames.
constexpr double kMinPartiality = 0.5;
// The relative error that is assumed for the unrecorded part of a partial reflection.
constexpr double kPartialityError = 0.2;
// The low bits of a sorting key hold the observation's index.
constexpr int kIndexBits = 27;

double correction_of(const Reflection& reflection) {
  return reflection.predicted.correction() / reflection.partiality;
}

Estimate corrected(const Reflection& reflection, const Estimate& e, double factor) {
  if (!e.exists()) return {};
  const double partiality_error =
      kPartialityError * std::max(0.98 - reflection.partiality, 0.0) / reflection.partiality;
  return {static_cast<float>(e.value * factor),
          static_cast<float>((e.variance + square(partiality_error * e.value)) * square(factor))};
}

Estimate best_estimate(const Reflection& reflection, double factor) {
  return corrected(
      reflection,
      reflection.profile_fitted.exists() ? reflection.profile_fitted : reflection.summed, factor);
}

// Frames that were left out before integration are missing from the partiality already. A
// reflection that has most of itself on the other frames is as good as any partial.
bool is_on_excluded_frames(const Reflection& reflection, const Scan& scan) {
  constexpr double kWhole = 0.97;
  const int number = reflection.frame();
  return scan.is_excluded(number) && (reflection.partiality > kWhole ||
                                      scan.is_excluded(number - 1) || scan.is_excluded(number + 1));
}

bool is_usable(const Reflection& reflection, const Scan& scan, const ResolutionRange& range) {
  if (reflection.failure != Failure::none || reflection.partiality < kMinPartiality ||
      !range.contains(reflection.predicted.d) || is_on_excluded_frames(reflection, scan)) {
    return false;
  }
  const Estimate raw = best_estimate(reflection, correction_of(reflection));
  return raw.exists() && std::isfinite(raw.value + raw.variance);
}

float cut_by_scan(const Reflection& reflection, const Scan& scan) {
  const FrameRange& frames = reflection.predicted.frames;
  const int side =
      (frames.last >= scan.frames.last ? 1 : 0) - (frames.first <= scan.frames.first ? 1 : 0);
  return static_cast<float>(side) * std::max(0.99F - reflection.partiality, 0.0F);
}

Observation observe(const Experiment& experiment, const Reflection& reflection) {
  const Prediction& p = reflection.predicted;
  const double factor = correction_of(reflection);
  const Panel& panel = experiment.detector.panels[p.impact.panel];
  const Vec3 ray =
      experiment.goniometer.at(experiment.scan.angle_at(p.z)).transposed() * p.s1.unit();
  return {.hkl = p.hkl,
          .z = static_cast<float>(p.z),
          .s2 = 1 / square(p.d),
          .ray = {static_cast<float>(ray.x), static_cast<float>(ray.y), static_cast<float>(ray.z)},
          .variance_per_count = static_cast<float>(panel.gain_is_known ? factor * panel.gain : 0),
          .log_flux = std::log(reflection.flux),
          .cut = cut_by_scan(reflection, experiment.scan),
          .profile_fitted = corrected(reflection, reflection.profile_fitted, factor),
          .summed = corrected(reflection, reflection.summed, factor),
          .raw = best_estimate(reflection, factor)};
}

}  // namespace

UnsetVector<Observation> gather_observations(const std::vector<Sweep>& sweeps,
                                             const ResolutionRange& range) {
  std::vector<std::vector<uint32_t>> rows;
  size_t total = 0;
  for (const Sweep& sweep : sweeps) {
    rows.push_back(
        ordered_collect<uint32_t>(sweep.reflections.size(), 4096, [&](auto& found, size_t i) {
          if (is_usable(sweep.reflections[i], sweep.experiment.scan, range)) {
            found.push_back(static_cast<uint32_t>(i));
          }
        }));
    total += rows.back().size();
  }
  auto all = unset_vector<Observation>(total);
  for (size_t n = 0, first = 0; n < sweeps.size(); first += rows[n++].size()) {
    parallel_each(rows[n].size(), 4096, [&](size_t i) {
      Observation& o = all[first + i] =
          observe(sweeps[n].experiment, sweeps[n].reflections[rows[n][i]]);
      o.sweep = static_cast<uint32_t>(n);
      o.row = rows[n][i];
    });
  }
  return all;
}

Equivalents::Equivalents(std::span<const Observation> observations, const SpaceGroup& group,
                         const Cell& cell) {
  if (observations.size() >= size_t{1} << kIndexBits) {
    throw InputError("there are more than 134 million observations: give --d-min, or fewer sweeps");
  }
  // Keys that end in the observation's index have no ties, and so sort into only one order.
  std::vector<uint64_t> keys(observations.size());
  std::vector<uint8_t> isym(keys.size());
  parallel_each(keys.size(), 4096, [&](size_t i) {
    const AsuIndex asu = group.to_asu(observations[i].hkl);
    const bool is_minus = asu.isym % 2 == 0 && !group.is_centric(asu.hkl);
    isym[i] = static_cast<uint8_t>(asu.isym);
    keys[i] = (asu.hkl.key() << 1 | static_cast<uint64_t>(is_minus)) << kIndexBits | i;
  });
  parallel_sort(keys);
  all_ = unset_vector<Observation>(keys.size());
  const ReciprocalBasis basis = cell.reciprocal_basis();
  parallel_each(keys.size(), 4096, [&](size_t i) {
    const size_t index = keys[i] % (size_t{1} << kIndexBits);
    const Miller hkl = Miller::from_key(keys[i] >> (kIndexBits + 1));
    Observation& o = all_[i] = observations[index];
    o.isym = isym[index];
    o.is_minus = (keys[i] >> kIndexBits & 1) != 0;
    o.s2 = static_cast<float>((basis * hkl.real()).length_squared());
  });
  const auto key_of = [&](size_t i) { return keys[i] >> (kIndexBits + 1); };
  start_ = ordered_collect<size_t>(keys.size(), 8192, [&](auto& starts, size_t i) {
    if (i == 0 || key_of(i) != key_of(i - 1)) starts.push_back(i);
  });
  unique_.resize(start_.size());
  parallel_each(unique_.size(), 4096,
                [&](size_t n) { unique_[n] = Miller::from_key(key_of(start_[n])); });
  start_.push_back(keys.size());
}

}  // namespace harker
