// Bruker's frames (.sfrm, and SMART's numbered files), in its formats 86 and 100. The path is only
// for messages; faults are InputErrors.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

inline bool is_bruker(ByteSpan start) { return as_text(start).starts_with("FORMAT :"); }

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_bruker_header(const std::filesystem::path& path, ByteSpan content);

PixelStorage read_bruker_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                Frame& frame);

}  // namespace harker
