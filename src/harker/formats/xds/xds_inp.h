#pragma once

#include <filesystem>

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// The sweep that an XDS.INP describes. docs/formats.md lists the keywords that are read.
SweepHeader read_xds_inp(const std::filesystem::path& path);

}  // namespace harker
