#pragma once

#include <optional>
#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"

namespace harker {

class Accelerator;

struct SpotOptions {
  /// See ThresholdRule.
  double sigma_strong = 3, sigma_background = 6;
  /// A spot's size, over all its frames. What is larger is a ring or the direct beam.
  int least_pixels = 3, most_pixels = 10000;
  std::optional<double> d_min, d_max;
  Accelerator* accelerator = nullptr;
  /// In order and apart; by default the whole scan.
  std::span<const FrameRange> wedges;
};

/// Thresholds the frames and joins the strong pixels across frames.
std::vector<Spot> find_spots(const Experiment& experiment, const SweepFrames& frames,
                             const PixelMask& mask, const SpotOptions& options = {},
                             const Progress& progress = {});

}  // namespace harker
