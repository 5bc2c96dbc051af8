// Judges the poses of one ligand against one another.
#pragma once

#include "harker/rebuild/ligands.h"

namespace harker {

/// A soaked ligand is likely to bind somewhere, but much less likely to bind twice, and a chain of
/// waters can pass for it. So a doubtful pose is rejected if it falls well short of the best one,
/// unless it lies in the best one's site in another chain.
void reject_doubtful_further_poses(std::span<LigandPose> poses, const Model& model,
                                   const UnitCell& crystal);

}  // namespace harker
