#pragma once

#include <filesystem>

#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {

bool is_tiff(ByteSpan start);

/// Decodes the first image of a greyscale TIFF, in strips or tiles, with its rows in the order
/// stored. The path is only for messages; faults are InputErrors.
void read_tiff_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);

}  // namespace harker
