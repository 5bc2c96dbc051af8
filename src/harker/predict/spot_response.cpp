#include "harker/predict/spot_response.h"

namespace harker {

SpotResponses::SpotResponses(const Experiment& experiment)
    : goniometer_(experiment.goniometer),
      scan_(experiment.scan),
      s0_(experiment.beam.s0()),
      panels_(experiment.detector.optics()) {}

SpotResponse SpotResponses::of(int panel, const Vec3& s1, double z) const {
  const PanelOptics& optics = panels_[panel];
  const auto& [along_x, along_y, depth] = optics.projection.rows;
  const double w = depth.dot(s1);
  const Vec3 by_x = (along_x - depth * (along_x.dot(s1) / w)) / optics.pixel_x;
  const Vec3 by_y = (along_y - depth * (along_y.dot(s1) / w)) / optics.pixel_y;

  // The angle changes so that the point stays on the Ewald sphere: d(phi) = -s1 . dr / (v . s0).
  const Vec3 r = s1 - s0_, velocity = goniometer_.axis.cross(r);
  const Vec3 angle = s1.cross(r) / velocity.dot(s0_);
  const auto moves = [&](const Vec3& by) { return (r.cross(by) + angle * by.dot(velocity)) / w; };
  const Vec3 ring = s0_.cross(s1);
  const double length = std::hypot(by_x.dot(ring), by_y.dot(ring));
  const Mat3 to_mount = goniometer_.at(scan_.angle_at(z)).transposed();
  return {to_mount * moves(by_x),
          to_mount * moves(by_y),
          to_mount * angle / scan_.width,
          to_mount * by_x,
          to_mount * by_y,
          {by_x.dot(ring) / length, by_y.dot(ring) / length}};
}

}  // namespace harker
