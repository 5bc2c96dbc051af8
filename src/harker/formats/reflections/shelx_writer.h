#pragma once

#include <filesystem>

#include "harker/scale/merged_data.h"
#include "harker/scale/scale.h"

namespace harker {

/// Writes the scaled observations to d_min in SHELX's HKLF 4 format, with systematic absences and
/// without outliers. They are rescaled to fit the columns, and the batch number is the sweep's.
void write_shelx_hkl(const std::filesystem::path& path, const ScaleResult& scaled, double d_min);
/// Writes merged I(+) and I(-) as HKLF 4. This is for stills, whose observations are all partials.
void write_shelx_hkl(const std::filesystem::path& path, const MergedData& data);

}  // namespace harker
