#include "harker/stills/still_predict.h"

#include "harker/experiment/attenuation.h"
#include "harker/predict/column_walk.h"

namespace harker {

// A reflection is left out where polarization and absorption leave less of it than this, since its
// correction would be large and uncertain.
constexpr double kMinRecordedFraction = 0.02;

StillPredictor::StillPredictor(const Detector& detector, const Beam& beam, double s_min,
                               double s_max)
    : optics_(detector.optics()),
      beam_(beam),
      s_min_(s_min),
      s_max_(std::min(s_max, detector.max_inverse_d(beam.s0()))),
      medium_mu_(beam.probe == Probe::electron ? 0
                                               : medium_attenuation(beam.medium, beam.wavelength)) {
}

void StillPredictor::add(const Miller& hkl, const Vec3& r, const Vec3& s0, const Rocking& rocking,
                         std::vector<StillPrediction>& found) const {
  const double s2 = r.length_squared();
  if (s2 > square(s_max_) || s2 <= square(s_min_)) return;
  const Excitation excitation(r, s0, rocking);
  if (std::abs(excitation.error) > kCutoff * excitation.sigma) return;
  const Vec3 ray = excitation.s1.unit();
  PanelHit hit{};
  const int panel = hit_detector(optics_.data(), static_cast<int>(optics_.size()), ray, &hit);
  if (panel < 0) return;
  const PanelOptics& p = optics_[panel];
  const double recorded = beam_.polarization_factor(ray) *
                          sensor_efficiency(ray, p.normal, p.thickness, p.mu) *
                          std::exp(-medium_mu_ * position_of_hit(&p, hit).length());
  if (recorded > kMinRecordedFraction) found.push_back({hkl, panel, {hit.x, hit.y}, 1 / recorded});
}

std::vector<StillPrediction> StillPredictor::predict(const ReciprocalBasis& basis, const Vec3& s0,
                                                     const Rocking& rocking) const {
  const Vec3 variances = rocking.squares();
  // No point that diffracts is further than this from the sphere, in 1/A.
  const double margin =
      kCutoff * std::sqrt(variances.x + std::max(variances.y, variances.z) * square(s_max_));
  const double slack = square(s0.length() + margin) - s0.length_squared();
  const ColumnWalk walk{basis.column(0), basis.column(1), basis.column(2), s0, s_max_, slack};
  const RealBasis real = basis.inverse();
  const auto max_index = [&](int i) {
    return static_cast<int>(std::min(real.rows[i].length() * s_max_, Miller::kIndexLimit - 1.0));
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
