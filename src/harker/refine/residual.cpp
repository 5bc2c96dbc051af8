#include "harker/refine/residual.h"

#include "harker/predict/diffraction.h"

namespace harker {

std::optional<SpotPrediction> predict_spot(const Experiment& experiment, const Spot& spot) {
  const Panel& panel = experiment.detector.panels[spot.panel];
  const Scan& scan = experiment.scan;
  const Vec3 s0 = experiment.beam.s0();
  const Vec3& axis = experiment.goniometer.axis;
  const Pixels moved = experiment.displacement(spot.panel, spot.centroid, spot.z);
  const Millimetres observed =
      panel.to_millimetres({spot.centroid.x - moved.x, spot.centroid.y - moved.y});
  const Crystal& crystal = experiment.indexed_crystal();
  const bool entering = is_entering(panel.position(observed), axis, s0);
  // A scan-varying crystal is evaluated at the predicted angle, which takes two passes. At the
  // observed angle it would follow the noise in that angle, and refinement would favour a crystal
  // that turns.
  double angle = scan.angle_at(spot.z);
  Crossing crossing{};
  for (int pass = crystal.scan_points.empty() ? 1 : 0; pass < 2; ++pass) {
    const Vec3 r =
        experiment.goniometer.datum * (crystal.basis_at(scan, scan.z_at(angle)) * spot.hkl.real());
    crossing = cross_sphere(r, axis, s0, entering);
    if (!crossing.exists) return std::nullopt;
    angle = angle_near(crossing, angle);
  }
  const auto at = panel.impact(s0 + crossing.r);
  if (!at) return std::nullopt;
  return SpotPrediction{*at,
                        angle,
                        crossing.r,
                        {(observed.x - at->x) / panel.pixel_size.x,
                         (observed.y - at->y) / panel.pixel_size.y, spot.z - scan.z_at(angle)}};
}

}  // namespace harker
