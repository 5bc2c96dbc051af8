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

/// Calls run(stage, frame) for the stages from `first` up to `end`. Frames share one grid, so each
/// goes through all the mesh's stages before the next. The direct stage takes all at once.
template <class Run>
void for_each_stage(int first, int end, size_t frames, bool mesh_only, const Run& run) {
  constexpr int kDirect = kStageCount - 1;
  for (size_t frame = 0; frame < frames; ++frame) {
    for (int stage = first; stage < std::min(end, kDirect); ++stage) {
      run(static_cast<PmeStage>(stage), frame);
    }
  }
  if (first <= kDirect && end > kDirect && !mesh_only) run(PmeStage::direct, 0);
}

}  // namespace harker
