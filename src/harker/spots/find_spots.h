#pragma once

#include <optional>
#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"

namespace harker {

class Accelerator;

struct SpotOptions {
  /// The thresholds of the dispersion test; see ThresholdRule.
  double sigma_strong = 3, sigma_background = 6;
  /// The limits on a spot's size, over all its frames. What is larger is a ring or the direct beam.
  int min_pixels = 3, max_pixels = 10000;
  std::optional<double> d_min, d_max;
  Accelerator* accelerator = nullptr;
  /// The frames to search, in order and not overlapping; by default the whole scan.
  std::span<const FrameRange> wedges;
  /// Keeps bright spots of fewer than min_pixels too, if they are many and their neighbours are
  /// lit.
  bool keeps_sharp_spots = false;
};

/// Finds the strong pixels of each frame, and joins them into three-dimensional spots.
std::vector<Spot> find_spots(const Experiment& experiment, const SweepFrames& frames,
                             const PixelMask& mask, const SpotOptions& options = {},
                             const Progress& progress = {});

}  // namespace harker
