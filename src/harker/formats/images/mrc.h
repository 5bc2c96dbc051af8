// MRC images and stacks from electron microscopes (Cheng et al. 2015, J. Struct. Biol. 192, 146).
// Faults are InputErrors.
#pragma once

#include <memory>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/stored_frames.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

bool is_mrc(ByteSpan start);
bool is_mrc_stack(const std::filesystem::path& path, ByteSpan start);
SweepHeader read_mrc_header(const std::filesystem::path& path);
/// Decodes the first image of the file.
PixelStorage read_mrc_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                             Frame& frame);
std::unique_ptr<StoredFrames> open_mrc_stack(const std::filesystem::path& path);

}  // namespace harker
