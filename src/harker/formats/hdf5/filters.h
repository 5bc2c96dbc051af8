// The HDF5 filters that detectors use, decoded by our own codecs so that no plug-in is needed.
#pragma once

#include <hdf5.h>

#include "harker/formats/codecs/chunk.h"

namespace harker {

/// The filters' numbers in The HDF Group's registry.
inline constexpr H5Z_filter_t kBitshuffleFilter = 32008, kLz4Filter = 32004;

/// Gives the library our decoders. The first hdf5_lock() calls this.
void register_hdf5_filters();

/// The codec that a dataset's creation properties name; nothing if only the library can undo its
/// filters. Hold hdf5_lock().
std::optional<ChunkCodec> codec_of(hid_t creation);

/// Names the filter of chunks that are written ready-made: in LZ4, in compressed bitshuffle, or
/// plain. Hold hdf5_lock().
void set_codec(hid_t creation, ChunkCodec codec, size_t element_size);

}  // namespace harker
