// The NXmx files in which a series of a stream is saved.
#pragma once

#include "harker/formats/stream/messages.h"

namespace harker {

class Hdf5Writer;

inline constexpr const char* kStreamMasterName = "frames_master.h5";
/// HDF5 finds a chunk's address by walking through all earlier ones, so the files are kept short.
inline constexpr int kFramesPerDataFile = 1000;

/// The name of the data file that holds this frame.
std::string stream_data_name(int number);

/// Writes the start message's values as they are, with a virtual dataset of `count` frames that are
/// like `first`. Frames that no data file holds read as masked.
void write_stream_master(const std::filesystem::path& folder, const SeriesStart& start,
                         const PixelChunk& first, int count);

/// The dataset of the data file that holds this frame, which is made if need be. Hold hdf5_lock().
Hdf5Writer open_stream_data(const std::filesystem::path& folder, const PixelChunk& first,
                            int number);

/// A frame's stored pixels, all of the value that marks a masked one.
Bytes masked_pixels(const PixelStorage& storage, size_t count);

}  // namespace harker
