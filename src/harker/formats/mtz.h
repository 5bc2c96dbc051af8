#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "harker/scale/merge.h"

namespace harker {

void write_merged_mtz(const std::filesystem::path& path, const SpaceGroup& group, const Cell& cell,
                      double wavelength, std::span<const MergedReflection> reflections);

/// The scaled observations to d_min, with systematic absences and without outliers. Batches count
/// the frames from 1, on through the sweeps.
void write_unmerged_mtz(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                        const ScaleResult& scaled, double d_min);

}  // namespace harker
