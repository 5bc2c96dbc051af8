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
  /// For each pixel, the background's shape where it has rings (see PowderRings); or empty.
  std::span<const float> relief;
  /// In bytes; by default all that there is. The result does not depend on it.
  std::optional<size_t> memory;
};

/// Predicts and measures every reflection, away from the other lattices' spots. A reflection's
/// pixels are held only until its last frame is in, and each frame is read once if those fit in
/// memory. Ordered by h, k, l and angle; those that fail say why.
std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options = {},
                                  const Progress& progress = {});

}  // namespace harker
