// NXmx master files (NeXus in HDF5), as Eiger detectors write them. Faults are InputErrors.
#pragma once

#include <filesystem>
#include <memory>

#include "harker/formats/images/stored_frames.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Whether an HDF5 file is an NXmx master, sound or not: its `definition` says so, or it has both
/// a wavelength and a detector position, as masters from before the standard do. Data files and
/// other NeXus files are not. Throws an InputError if the file cannot be opened.
bool is_nxmx(const std::filesystem::path& file);

/// Reads the experiment, or one for each wedge. The data files need not exist yet.
std::vector<SweepHeader> read_nxmx_header(const std::filesystem::path& master);

std::unique_ptr<StoredFrames> open_nxmx_frames(const std::filesystem::path& master);

/// The HDF5 file that holds a frame of a master, with its dataset and its index there.
struct NxmxAddress {
  std::filesystem::path file;
  std::string dataset;
  size_t index = 0;
  std::optional<size_t> channel;
};
/// One for each frame, in order; the file is empty where a frame's is absent.
std::vector<NxmxAddress> locate_nxmx_frames(const std::filesystem::path& master);

/// Writes a master and one data file beside it, with bitshuffle-LZ4 chunks.
void write_nxmx(const std::filesystem::path& master, const Experiment& experiment,
                const FrameSource& frames);

}  // namespace harker
