#pragma once

#include <filesystem>

#include "harker/scale/merged_data.h"
#include "harker/scale/merging_statistics.h"

namespace harker {

/// Writes merged data and their statistics as PDBx/mmCIF, for deposition.
void write_merged_cif(const std::filesystem::path& path, const MergedData& data,
                      const MergingStatistics& statistics);

}  // namespace harker
