#include "harker/refine/residual.h"

#include "harker/predict/diffraction.h"

namespace harker {

std::optional<SpotPrediction> predict_spot(const Experiment& experiment, const Spot& spot) {
  const Panel& panel = experiment.detector.panels[spot.panel];
  const Scan& scan = experiment.scan;
  const Vec3 s0 = experiment.beam.s0();
  const Vec3& axis = experiment.goniometer.axis;
  const Millimetres seen = panel.to_millimetres(spot.centroid);
  const Vec3 r = experiment.goniometer.datum *
                 (experiment.indexed_crystal().basis_at(scan, spot.z) * spot.hkl.real());
  const auto crossing = cross_sphere(r, axis, s0, is_entering(panel.position(seen), axis, s0));
  if (!crossing) return std::nullopt;
  const auto at = panel.impact(s0 + crossing->r);
  if (!at) return std::nullopt;
  const double angle = crossing->angle_near(scan.angle_at(spot.z));
  return SpotPrediction{*at,
                        angle,
                        crossing->r,
                        {(seen.x - at->x) / panel.pixel_size.x,
                         (seen.y - at->y) / panel.pixel_size.y, spot.z - scan.z_at(angle)}};
}

}  // namespace harker
