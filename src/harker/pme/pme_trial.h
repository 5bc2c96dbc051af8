#pragma once

#include "harker/device/trial.h"

namespace harker {

const KernelTrial& pme_trial();

}  // namespace harker
