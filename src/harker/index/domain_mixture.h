// A cracked crystal as a mixture of rotated domains, fitted to the strong pixels around reflections
// by expectation-maximisation (Dempster, Laird and Rubin 1977).
#pragma once

#include <span>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// The strong pixels around one predicted reflection. A rotation of the crystal moves a spot only
/// along its powder ring and along the scan, so the pixels are summed across the ring.
struct SpotCloud {
  struct Point {
    /// From the prediction: along the ring in pixels, and to the start of the frame in frames.
    double along = 0, frame_start = 0;
    /// Its fraction of the cloud's counts.
    double weight = 0;
  };
  /// The gradients of those two coordinates by a rotation of the crystal.
  Vec3 by_along, by_frame;
  std::vector<Point> points;
};

/// No domain is looked for beyond this angle. Further off it is indexed as a lattice of its own.
inline constexpr double kMaxDomainAngle = radians(2.5);

struct DomainMixture {
  std::vector<Domain> domains{Domain()};
  /// The covariance of the mosaic blocks' rotations within a domain. It may be anisotropic, so that
  /// a crystal that is only bent does not pass for a cracked one.
  Mat3 mosaic = Mat3::identity() * square(radians(0.1));
  /// The variance along the ring that the beam and the crystal's size give, in square pixels.
  double blur = 1;
  /// The fraction of the counts that belong to no domain.
  double stray = 0.05;
  /// The mean over the clouds, as of the last cycle.
  double log_likelihood = 0;

  void refine(std::span<const SpotCloud> clouds, int cycles, bool holds_widths = false);
  /// The mean rotation of the domains that a cloud's counts come from.
  Vec3 mean_rotation(const SpotCloud& cloud) const;
};

/// Refines a mixture, and adds domains for as long as each raises the likelihood by more than its
/// parameters warrant, and stands clear of the others. The strongest comes first.
DomainMixture fit_domains(std::span<const SpotCloud> clouds, DomainMixture best = {});

}  // namespace harker
