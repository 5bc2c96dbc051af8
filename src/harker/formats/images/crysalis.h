// The frames of Rigaku Oxford Diffraction's CrysAlis (.rodhypix and .img). The path is only for
// messages; faults are InputErrors.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

inline bool is_crysalis(ByteSpan start) { return as_text(start).starts_with("OD SAPPHIRE"); }

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_crysalis_header(const std::filesystem::path& path, ByteSpan content);

PixelStorage read_crysalis_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                  Frame& frame);

}  // namespace harker
