#pragma once

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// CBF's compression. Each pixel is a difference from the one before, in 1, 2, 4 or 8 bytes; the
/// lowest value of one width announces the next.
struct ByteOffsetReader {
  ByteSpan rest;
  uint32_t value = 0;

  /// The next pixels; false if the bytes run out.
  bool read(std::span<uint32_t> pixels);
};

}  // namespace harker
