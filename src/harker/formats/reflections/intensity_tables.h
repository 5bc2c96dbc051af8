// Intensities as text, for other programs and for deposition.
#pragma once

#include <filesystem>

#include "harker/scale/merged_data.h"
#include "harker/scale/merging_statistics.h"
#include "harker/scale/scale.h"

namespace harker {

/// PDBx/mmCIF, with the merging statistics.
void write_merged_cif(const std::filesystem::path& path, const MergedData& data,
                      const MergingStatistics& statistics);

/// HKLF 4: the scaled observations to d_min, with absences and without outliers, on a scale that
/// fits the columns. The batch is the sweep.
void write_shelx_hkl(const std::filesystem::path& path, const ScaleResult& scaled, double d_min);
/// The same with a row for each measured Friedel mate, where the observations are only partials.
void write_shelx_hkl(const std::filesystem::path& path, const MergedData& data);

/// As CORRECT writes it for one sweep with a geometry, and otherwise as XSCALE does. An outlier has
/// a negative sigma.
void write_xds_ascii(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                     const ScaleResult& scaled, double d_min);
/// Whether a file is there that write_xds_ascii did not make.
bool is_foreign_xds_ascii(const std::filesystem::path& path);

}  // namespace harker
