// MarCCD and Rayonix frames: a TIFF with the maker's own header from byte 1024, and the pixels from
// byte 4096. The path is only for messages; faults are InputErrors.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

bool is_marccd(ByteSpan start);

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_marccd_header(const std::filesystem::path& path, ByteSpan content);

PixelStorage read_marccd_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                Frame& frame);

}  // namespace harker
