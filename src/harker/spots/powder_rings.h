// Finds ice rings, or those of any other powder, in the background.
#pragma once

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Every stride-th pixel of the sum of some frames.
struct BackgroundSample {
  BackgroundSample() = default;
  BackgroundSample(std::span<const uint32_t> summed, int width);

  size_t stride = 1;
  std::vector<uint32_t> values;
  /// The fraction of the frames that each sum is over; empty if all are over all.
  std::vector<float> exposures;
};

struct PowderRing {
  /// The 1/d of the ring's top and of its two edges, in 1/A.
  double s = 0, inner = 0, outer = 0;
  /// The background at the ring's top, over that beside the ring.
  double height = 1;
};

struct PowderRings {
  std::vector<PowderRing> rings;
  /// Each pixel's background over what it would be without the rings; empty if there are none.
  /// After Parkhurst et al. (2017), IUCrJ 4, 626.
  std::vector<float> ring_background;

  bool contains(double s) const {
    return std::ranges::any_of(rings,
                               [&](const PowderRing& r) { return s > r.inner && s < r.outer; });
  }
};

/// The rings are sharp only about the true beam centre, so the geometry must be refined.
PowderRings find_powder_rings(const Experiment& experiment, const BackgroundSample& sample,
                              const PixelMask& mask);

}  // namespace harker
