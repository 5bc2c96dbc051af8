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
};

/// Predicts and measures every reflection, reading each frame once. A reflection's pixels are held
/// only until its last frame is in. Ordered by h, k, l and angle; those that fail say why.
std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options = {},
                                  const Progress& progress = {});

}  // namespace harker
