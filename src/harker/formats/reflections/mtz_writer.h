// The MTZ files that Harker writes: which columns each has, and what fills them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "harker/experiment/still_source.h"
#include "harker/model/maps.h"
#include "harker/scale/merge.h"
#include "harker/stills/merge_stills.h"

namespace harker {

void write_merged_mtz(const std::filesystem::path& path, const SpaceGroup& group, const Cell& cell,
                      double wavelength, std::span<const MergedReflection> reflections);

/// Writes the observations, the model's structure factors and the map coefficients, in the order of
/// the data's rows.
void write_maps_mtz(const std::filesystem::path& path, const MergedData& data,
                    const Observed& observed, const MapCoefficients& terms);

/// Writes the scaled observations to d_min, with systematic absences and without outliers. Batch
/// numbers count the frames from 1, on through all sweeps.
void write_unmerged_mtz(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                        const ScaleResult& scaled, double d_min);

/// Writes the scaled partial observations of stills to d_min, with one batch for each crystal.
void write_partials_mtz(const std::filesystem::path& path, std::span<const StillSet> sets,
                        std::span<const StillCrystal> crystals,
                        std::span<const ScaledPartial> partials, const Uniques& uniques,
                        double d_min);

}  // namespace harker
