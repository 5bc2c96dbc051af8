#pragma once

#include <span>

#include "harker/device/trial.h"

namespace harker {

/// The trials of all kernels that the steps from images to maps have.
std::span<const KernelTrial> step_trials();

}  // namespace harker
