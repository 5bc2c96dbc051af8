// How a reflection moves, to first order, when the crystal or a part of it turns or shifts.
#pragma once

#include "harker/experiment/experiment.h"

namespace harker {

/// Each vector is a gradient in the frame of the crystal's mount.
struct SpotResponse {
  /// By a rotation vector: in pixels along fast and slow, and in frames, for each radian.
  Vec3 x, y, z;
  /// By a translation: in pixels for each millimetre.
  Vec3 shift_x, shift_y;
  /// A rotation keeps the scattering angle, so it moves a spot only along this unit vector.
  Pixels tangent;

  Vec3 along_ring() const { return x * tangent.x + y * tangent.y; }
};

class SpotResponses {
 public:
  SpotResponses() = default;
  explicit SpotResponses(const Experiment& experiment);

  SpotResponse of(int panel, const Vec3& s1, double z) const;
  /// From 0 at the scan's start to 1 at its end.
  double progress_at(double z) const { return (z - scan_.z_begin()) / scan_.frames.count(); }

 private:
  Goniometer goniometer_;
  Scan scan_;
  Vec3 s0_;
  std::vector<PanelOptics> panels_;
};

}  // namespace harker
