#pragma once

#include <span>

#include "harker/core/limits.h"
#include "harker/experiment/frame.h"

namespace harker {

/// An integrating detector's noise goes below zero, but a Frame takes negative values as untrusted.
/// This much is added to such pixels, and it is also how far below zero a valid one may be.
inline constexpr int kSignedPedestal = 4096;

/// How a file stores its pixels.
struct PixelStorage {
  size_t size = 2;
  bool is_signed = false;
  bool is_float = false;
  /// Lower values are untrusted. If it is negative, signed pixels get kSignedPedestal.
  int lowest = 0;
  /// Whether the bytes are in the other order than the machine's.
  bool is_swapped = false;

  bool is_supported() const { return is_float ? size == 4 : size == 1 || size == 2 || size == 4; }
  bool may_be_negative() const { return is_signed || is_float; }
  PixelStorage with_lowest(int value) const {
    return {size, is_signed, is_float, value, is_swapped};
  }

  /// The lowest bit pattern of an 8- or 16-bit pixel that is a marker or negative, and becomes
  /// 0xffff if `lowest` is 0.
  uint32_t first_marker() const {
    return size == 1 ? (is_signed ? 0x7f : 0xfe) : (is_signed ? 0x7fff : 0xffff);
  }

  /// Sizes the frame, and returns the memory into which to copy the stored pixels before finish().
  std::span<uint8_t> prepare(Frame& frame, int width, int height) const;
  /// Widens 8 bits to 16, rounds floats, and turns markers and low values into untrusted ones.
  void finish(std::span<uint8_t> stored) const;
  /// Does both, for uncompressed pixels. Returns false if the bytes are too few.
  bool decode(std::span<const uint8_t> stored, int width, int height, Frame& frame) const;
};

}  // namespace harker
