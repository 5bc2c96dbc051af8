// The compressions of CrysAlis frames. All store each pixel as its difference from the one before:
// a byte that holds the difference plus 127, or 254 or 255 for one of 16 or 32 bits elsewhere.
#pragma once

#include <span>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Each returns false if the bytes run out. In TY1 the wide differences follow all the bytes: first
/// the `short_count` of 16 bits.
bool decode_ty1(ByteSpan bytes, size_t short_count, std::span<uint32_t> pixels);
/// In TY5 a wide difference follows its byte, and each row starts from zero.
bool decode_ty5(ByteSpan bytes, size_t width, std::span<uint32_t> pixels);
/// TY6 also packs groups of eight differences into as few bits as they need.
bool decode_ty6(ByteSpan bytes, size_t width, std::span<uint32_t> pixels);

}  // namespace harker
