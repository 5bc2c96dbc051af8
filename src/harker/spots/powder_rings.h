// Rings in the background, from ice or any other powder.
#pragma once

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Every so many pixels of the sum of some frames.
struct BackgroundSample {
  BackgroundSample() = default;
  BackgroundSample(std::span<const uint32_t> summed, int width);

  size_t stride = 1;
  std::vector<uint32_t> values;
};

struct PowderRing {
  /// In 1/A: its top, and where it begins and ends.
  double s = 0, inner = 0, outer = 0;
  /// Of its top, over the background beside it.
  double height = 1;
};

struct PowderRings {
  std::vector<PowderRing> rings;
  /// For each pixel, the background over what it would be without the rings (after Parkhurst et al.
  /// 2017, IUCrJ 4, 626). Empty if there are none.
  std::vector<float> relief;

  bool contains(double s) const {
    return std::ranges::any_of(rings,
                               [&](const PowderRing& r) { return s > r.inner && s < r.outer; });
  }
};

/// The rings are sharp only about the true beam centre, so the geometry must be refined.
PowderRings find_powder_rings(const Experiment& experiment, const BackgroundSample& sample,
                              const PixelMask& mask);

}  // namespace harker
