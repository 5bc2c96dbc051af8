// The state that CpuPme and DevicePme share.
#pragma once

#include "harker/pme/exclusions.h"
#include "harker/pme/mesh_setup.h"

namespace harker {

inline constexpr int kStageCount = static_cast<int>(PmeStage::direct) + 1;
using StageSeconds = std::array<double, kStageCount>;

/// Everything that lasts from one request to the next.
template <class Real>
struct PmeSetup {
  PmeParameters parameters;
  PmeOptions options;
  MeshSetup<Real> mesh;
  ExclusionList exclusions;
};

}  // namespace harker
