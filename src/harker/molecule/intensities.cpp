#include "harker/molecule/intensities.h"

#include <map>

#include "harker/core/parallel.h"

namespace harker {
namespace {

class WeightedMean {
 public:
  void add(const Measured& m) {
    const double weight = 1 / square(m.sigma);
    weights_ += weight;
    sum_ += weight * m.value;
    squares_ += weight * square(m.value);
    ++count_;
  }
  /// The sigma is the larger of that from the sigmas and that from the scatter.
  Measured mean() const {
    if (count_ == 0) return {};
    const double value = sum_ / weights_;
    const double chi_squared = count_ > 1 ? (squares_ - value * sum_) / (count_ - 1) : 1;
    return {value, std::sqrt(std::max(chi_squared, 1.0) / weights_)};
  }

 private:
  double weights_ = 0, sum_ = 0, squares_ = 0;
  int count_ = 0;
};

}  // namespace

MoleculeData MoleculeData::of(const MergedData& merged, Probe probe) {
  MoleculeData data{merged.group, merged.cell, merged.wavelength, probe};
  const auto add = [&](const Miller& hkl, const Measured& m) {
    if (m.sigma > 0 && std::isfinite(m.value)) data.intensities.push_back({hkl, m});
  };
  for (const MergedReflection& r : merged.reflections) {
    const auto [f, sigma] = r.amplitude;
    if (r.intensity_plus.sigma > 0 && r.intensity_minus.sigma > 0 &&
        !merged.group.is_centric(r.hkl)) {
      add(r.hkl, r.intensity_plus);
      add(-r.hkl, r.intensity_minus);
    } else {
      add(r.hkl, r.intensity.sigma > 0 ? r.intensity : Measured{f * f, sigma * (2 * f + sigma)});
    }
  }
  return data;
}

MergedData MoleculeData::merged_in(const SpaceGroup& other) const {
  std::vector<AsuIndex> places(intensities.size());
  parallel_each(places.size(), 4096,
                [&](size_t i) { places[i] = other.to_asu(intensities[i].hkl); });
  std::map<Miller, std::array<WeightedMean, 3>> means;
  for (size_t i = 0; i < places.size(); ++i) {
    auto& own = means[places[i].hkl];
    own[places[i].isym % 2].add(intensities[i].measured);
    own[2].add(intensities[i].measured);
  }
  MergedData merged{other, cell, wavelength};
  for (const auto& [hkl, own] : means) {
    if (other.is_absent(hkl)) continue;
    const bool is_centric = other.is_centric(hkl);
    merged.reflections.push_back({.hkl = hkl,
                                  .intensity = own[2].mean(),
                                  .intensity_plus = own[is_centric ? 2 : 1].mean(),
                                  .intensity_minus = own[is_centric ? 2 : 0].mean(),
                                  .free_flag = 1});
  }
  return merged;
}

Observed all_observed(const MergedData& merged) {
  Observed observed{UnitCell(merged.cell, merged.group)};
  for (uint32_t i = 0; i < merged.reflections.size(); ++i) {
    const MergedReflection& r = merged.reflections[i];
    const Vec3 s = observed.crystal.reciprocal(r.hkl);
    observed.rows.push_back({.hkl = r.hkl,
                             .s = s,
                             .s2 = s.length_squared(),
                             .f = std::sqrt(std::max(r.intensity.value, 0.0)),
                             .intensity = r.intensity,
                             .row = i,
                             .epsilon = static_cast<uint8_t>(merged.group.epsilon(r.hkl)),
                             .is_centric = merged.group.is_centric(r.hkl)});
  }
  std::ranges::stable_sort(observed.rows, {}, &Amplitude::s2);
  return observed;
}

}  // namespace harker
