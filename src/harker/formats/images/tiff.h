#pragma once

#include <filesystem>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

bool is_tiff(ByteSpan start);

/// Decodes the first image of a greyscale TIFF, in strips or tiles, with its rows in the order
/// stored. The path is only for messages; faults are InputErrors.
PixelStorage read_tiff_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                              Frame& frame);

/// Reads the whole file, since a TIFF's tags may stand anywhere. A plain TIFF has only its size,
/// and one from a DECTRIS detector has the lines of a miniCBF header as its description.
SweepHeader read_tiff_header(const std::filesystem::path& path);

}  // namespace harker
