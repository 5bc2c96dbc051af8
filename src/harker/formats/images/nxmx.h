// NXmx master files (NeXus in HDF5), as Eiger detectors write them. Faults are InputErrors.
#pragma once

#include <filesystem>
#include <memory>

#include "harker/experiment/frame.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Whether an HDF5 file is an NXmx master, sound or not: its `definition` says so, or it has both
/// a wavelength and a detector position, as masters from before the standard do. Data files and
/// other NeXus files are not. Throws an InputError if the file cannot be opened.
bool is_nxmx(const std::filesystem::path& file);

/// Reads the experiment, for which the data files need not exist yet.
SweepHeader read_nxmx_header(const std::filesystem::path& master);

std::unique_ptr<FrameSource> open_nxmx_frames(const std::filesystem::path& master);

/// Writes a master and one data file beside it, with bitshuffle-LZ4 chunks.
void write_nxmx(const std::filesystem::path& master, const Experiment& experiment,
                const FrameSource& frames);

}  // namespace harker
