#include "harker/stills/still_predict.h"

#include <climits>

#include "harker/experiment/attenuation.h"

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
                       std::exp(-gas_ * place_of_hit(&p, hit).length());
  if (share > 0.02) found.push_back({hkl, panel, {hit.x, hit.y}, 1 / share});
}

// Each column along c* is walked only where it lies between two spheres about the Ewald sphere.
std::vector<StillPrediction> StillPredictor::predict(const ReciprocalBasis& basis, const Vec3& s0,
                                                     const Rocking& rocking) const {
  const Vec3 spread = rocking.squares(), step = basis.column(2);
  const double k = s0.length();
  const double margin =
      kCutoff * std::sqrt(spread.x + std::max(spread.y, spread.z) * square(most_s_));
  const RealBasis real = basis.inverse();
  const auto reach = [&](int i) {
    return static_cast<int>(std::min(real.rows[i].length() * most_s_, Miller::kIndexLimit - 1.0));
  };
  const double per_step2 = 1 / step.length_squared(), last = reach(2);
  std::vector<StillPrediction> found;
  for (int h = -reach(0), last_h = -h, last_k = reach(1); h <= last_h; ++h) {
    for (int index_k = -last_k; index_k <= last_k; ++index_k) {
      const Vec3 foot = basis.column(0) * h + basis.column(1) * index_k;
      const double middle = -(s0 + foot).dot(step) * per_step2;
      const double nearest2 = (s0 + foot + step * middle).length_squared();
      if (nearest2 >= square(k + margin)) continue;
      const double outer = std::sqrt((square(k + margin) - nearest2) * per_step2);
      const double inner = std::sqrt(std::max(square(k - margin) - nearest2, 0.0) * per_step2);
      int next = INT_MIN;
      for (const auto& [from, to] : {std::pair{-outer, -inner}, {inner, outer}}) {
        next = std::max(next, static_cast<int>(std::ceil(std::max(middle + from, -last))));
        for (; next <= std::min(middle + to, last); ++next) {
          add({h, index_k, next}, foot + step * next, s0, rocking, found);
        }
      }
    }
  }
  return found;
}

}  // namespace harker
