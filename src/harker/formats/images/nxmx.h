// NXmx master files.
#pragma once

#include <filesystem>
#include <memory>

#include "harker/experiment/frame.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Needs no data file.
SweepHeader read_nxmx_header(const std::filesystem::path& master);

std::unique_ptr<FrameSource> open_nxmx_frames(const std::filesystem::path& master);

/// Writes a master and one data file beside it, with bitshuffle-LZ4 chunks.
void write_nxmx(const std::filesystem::path& master, const Experiment& experiment,
                const FrameSource& frames);

}  // namespace harker
