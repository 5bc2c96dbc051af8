#pragma once

#include <optional>
#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/integrate/profile.h"

namespace harker {

struct IntegrateOptions {
  std::optional<double> d_min, d_max;
  Accelerator* accelerator = nullptr;
  /// For each pixel, its background as a multiple of the level beside any ring (see PowderRings);
  /// empty if there are no rings.
  std::span<const float> ring_background;
  /// The memory to use, in bytes; by default all that there is. The result does not depend on it.
  std::optional<size_t> memory;
};

/// Predicts every reflection, and integrates it by summation and by profile fitting, away from the
/// other lattices' spots. A shoebox is held only until its last frame is in, and each frame is read
/// once if the open shoeboxes fit in memory. The result is ordered by h, k, l and angle, and a
/// reflection that fails says why.
std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options = {},
                                  const Progress& progress = {});

}  // namespace harker
