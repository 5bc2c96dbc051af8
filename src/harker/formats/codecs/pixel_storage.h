#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "harker/core/limits.h"
#include "harker/experiment/frame.h"

namespace harker {

/// How a file stores its pixels, in the machine's byte order.
struct PixelStorage {
  size_t size = 2;
  bool is_signed = false;
  bool is_float = false;

  bool is_supported() const { return is_float ? size == 4 : size == 1 || size == 2 || size == 4; }
  /// The lowest bit pattern of an 8- or 16-bit pixel that is a marker or negative, and becomes
  /// 0xffff.
  uint32_t first_marker() const {
    return size == 1 ? (is_signed ? 0x7f : 0xfe) : (is_signed ? 0x7fff : 0xffff);
  }
  /// Sizes the frame, and returns the memory into which to copy the stored pixels before finish().
  std::span<uint8_t> prepare(Frame& frame, int width, int height) const;
  /// Widens 8 bits to 16, rounds floats, and turns markers and negative values into untrusted ones.
  void finish(std::span<uint8_t> stored) const;
};

}  // namespace harker
