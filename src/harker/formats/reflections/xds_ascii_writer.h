#pragma once

#include <filesystem>

#include "harker/scale/scale.h"

namespace harker {

/// Writes XDS_ASCII.HKL: as CORRECT does for one sweep with a geometry, and otherwise as XSCALE
/// does. An outlier has a negative sigma.
void write_xds_ascii(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                     const ScaleResult& scaled, double d_min);
/// Whether the path holds another program's file, which must not be overwritten.
bool is_foreign_xds_ascii(const std::filesystem::path& path);

}  // namespace harker
