#pragma once

#include <span>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// CBF's "packed" compressions, after J. P. Abrahams's for CCP4 (International Tables G, 5.6.3).
struct PackedLayout {
  size_t width = 0, element_bits = 32;
  bool is_version_2 = false;
  /// Each pixel is then stored against the one before, and not against its neighbours' mean.
  bool is_flat = false;
};

/// Fills in each pixel's bits, which are modulo 2^element_bits. False if the bytes run out.
bool decode_packed(const PackedLayout& layout, ByteSpan bytes, std::span<uint32_t> pixels);

}  // namespace harker
