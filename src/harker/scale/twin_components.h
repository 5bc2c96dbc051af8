#pragma once

#include "harker/scale/scale.h"

namespace harker {

/// The lattices of one crystal, each of which may have been seen in several sweeps.
struct TwinComponents {
  /// Each sweep's component, counted from 0.
  std::vector<size_t> of_sweep;
  /// Each component's fraction of the diffracted intensity.
  std::vector<double> fractions;
};

/// Empty unless every series of frames has the same two or more lattices.
std::optional<TwinComponents> find_twin_components(const std::vector<Sweep>& sweeps,
                                                   const ScaleResult& scaled);

/// Whether two sweeps are lattices on the same frames.
bool share_frames(const Experiment& first, const Experiment& second);

}  // namespace harker
