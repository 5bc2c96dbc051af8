#pragma once

#include <array>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Encodes a PNG file. Each pixel is an index into the palette of red, green and blue.
Bytes encode_png(ByteSpan pixels, int width, std::span<const std::array<uint8_t, 3>> palette);

}  // namespace harker
