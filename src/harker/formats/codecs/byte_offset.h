#pragma once

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Decodes CBF's byte-offset compression. Each pixel is stored as its difference from the one
/// before, in 1, 2, 4 or 8 bytes; the lowest value of one width means that the next width follows.
struct ByteOffsetReader {
  ByteSpan rest;
  uint32_t value = 0;

  /// Decodes the next pixels. Returns false if the bytes run out.
  bool read(std::span<uint32_t> pixels);
};

}  // namespace harker
