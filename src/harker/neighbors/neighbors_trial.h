#pragma once

#include "harker/device/trial.h"
#include "harker/periodic/frames.h"

namespace harker {

/// Random atoms at a liquid's density in a sheared cell, for the trials of kernels.
struct TrialAtoms {
  explicit TrialAtoms(TrialSize size);
  Frames<float> frames() const { return {positions, cell}; }

  std::vector<float> positions, cell;
};

const KernelTrial& neighbors_trial();

}  // namespace harker
