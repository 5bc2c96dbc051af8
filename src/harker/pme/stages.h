// What the CPU's and a device's PME have in common.
#pragma once

#include "harker/pme/mesh_setup.h"
#include "harker/pme/partners.h"

namespace harker {

inline constexpr int kStageCount = static_cast<int>(PmeStage::direct) + 1;
using StageSeconds = std::array<double, kStageCount>;

/// What stays from request to request.
template <class Real>
struct PmeSetup {
  PmeParameters parameters;
  PmeOptions options;
  MeshSetup<Real> mesh;
  Partners partners;
};

}  // namespace harker
