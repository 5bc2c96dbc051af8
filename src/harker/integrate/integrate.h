#pragma once

#include <optional>
#include <vector>

#include "harker/core/progress.h"
#include "harker/integrate/frame_conditions.h"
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

struct IntegratedFrames {
  /// The reflections of the sweep's crystal, and then those of each other lattice. They are ordered
  /// by h, k, l and angle, and one that fails says why.
  std::vector<std::vector<Reflection>> lattices;
  FrameConditions conditions;
  /// Whether overlapping reflections were fitted jointly.
  bool is_joint = false;
  /// As Sweep::composites.
  std::vector<Reflection> composites;
  /// For each domain of a split crystal, its fraction at evenly spaced points from the scan's start
  /// to its end.
  std::vector<std::vector<double>> domain_fractions;
};

/// Predicts every reflection, and integrates it by summation and by profile fitting, with each
/// frame's flux and shadows as its background shows them. Reflections are fitted jointly if there
/// are several lattices or domains or if many overlap, and otherwise one by one.
IntegratedFrames integrate(const Experiment& experiment, const ProfileModel& model,
                           const SweepFrames& frames, const PixelMask& mask,
                           const IntegrateOptions& options = {}, const Progress& progress = {});

}  // namespace harker
