#include "harker/stills/still_predict.h"

#include "harker/experiment/attenuation.h"
#include "harker/predict/column_walk.h"

namespace harker {

StillPredictor::StillPredictor(const Detector& detector, const Beam& beam, double least_s,
                               double most_s)
    : optics_(detector.optics()),
      beam_(beam),
      least_s_(least_s),
      most_s_(std::min(most_s, detector.resolution_reach(beam.s0()))),
      gas_(beam.probe == Probe::electron ? 0 : medium_attenuation(beam.medium, beam.wavelength)) {}

void StillPredictor::add(const Miller& hkl, const Vec3& r, const Vec3& s0, const Rocking& rocking,
                         std::vector<StillPrediction>& found) const {
  const double s2 = r.length_squared();
  if (s2 > square(most_s_) || s2 <= square(least_s_)) return;
  const Passage passage(r, s0, rocking);
  if (std::abs(passage.offset) > kCutoff * passage.width) return;
  const Vec3 ray = passage.s1.unit();
  PanelHit hit{};
  const int panel = hit_detector(optics_.data(), static_cast<int>(optics_.size()), ray, &hit);
  if (panel < 0) return;
  const PanelOptics& p = optics_[panel];
  const double share = beam_.polarization_factor(ray) *
                       sensor_efficiency(ray, p.normal, p.thickness, p.mu) *
                       std::exp(-gas_ * position_of_hit(&p, hit).length());
  if (share > 0.02) found.push_back({hkl, panel, {hit.x, hit.y}, 1 / share});
}

std::vector<StillPrediction> StillPredictor::predict(const ReciprocalBasis& basis, const Vec3& s0,
                                                     const Rocking& rocking) const {
  const Vec3 variances = rocking.squares();
  // No point that diffracts is further than this from the sphere, in 1/A.
  const double margin =
      kCutoff * std::sqrt(variances.x + std::max(variances.y, variances.z) * square(most_s_));
  const double slack = square(s0.length() + margin) - s0.length_squared();
  const ColumnWalk walk{basis.column(0), basis.column(1), basis.column(2), s0, most_s_, slack};
  const RealBasis real = basis.inverse();
  const auto max_index = [&](int i) {
    return static_cast<int>(std::min(real.rows[i].length() * most_s_, Miller::kIndexLimit - 1.0));
  };
  const int max_h = max_index(0), max_k = max_index(1), max_l = max_index(2);
  std::vector<StillPrediction> found;
  for (int h = -max_h; h <= max_h; ++h) {
    for (int k = -max_k; k <= max_k; ++k) {
      const ColumnRanges ranges = walk_column(walk, h, k);
      for (int i = 0; i < count_of(ranges); ++i) {
        const int l = nth_of(ranges, i);
        if (std::abs(l) > max_l) continue;
        add({h, k, l}, walk.a * h + walk.b * k + walk.c * l, s0, rocking, found);
      }
    }
  }
  return found;
}

}  // namespace harker
