#include "harker/integrate/mosaic_model.h"

#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"

namespace harker {

double MosaicModel::width_factor(const Prediction& p) const {
  if (!is_anisotropic) return growth_at(p.z);
  const Vec3 axis = responses.of(p.impact.panel, p.s1, p.z).z.unit();
  return growth_at(p.z) * std::sqrt(axis.dot(tensor * axis));
}

double MosaicModel::max_width_factor() const {
  return (growth.empty() ? 1 : std::exp(std::ranges::max(growth))) *
         (is_anisotropic ? std::sqrt(principal_axes(tensor).values.z) : 1);
}

void MosaicModel::set_widths(std::vector<Reflection>& reflections, double cutoff,
                             const Scan& scan) const {
  if (!varies()) return;
  parallel_each(reflections.size(), 2048, [&](size_t i) {
    Prediction& p = reflections[i].predicted;
    p.sigma_z *= static_cast<float>(width_factor(p));
    const double reach = cutoff * p.sigma_z;
    p.frames = {static_cast<int>(std::floor(std::max(p.z - reach, scan.z_begin()))) + 1,
                static_cast<int>(std::ceil(std::min(p.z + reach, scan.z_end())))};
  });
  std::erase_if(reflections, [](const Reflection& r) { return r.predicted.frames.count() < 1; });
}

Pixels MosaicModel::extra_drift(const Prediction& p) const {
  if (!is_anisotropic) return {};
  // The mean rotation of the blocks that diffract one frame late is M g / (g . M g).
  const SpotResponse response = responses.of(p.impact.panel, p.s1, p.z);
  const Vec3 &g = response.z, weighted = tensor * g;
  const Vec3 turn = weighted / g.dot(weighted) - g / g.length_squared();
  return {response.x.dot(turn), response.y.dot(turn)};
}

}  // namespace harker
