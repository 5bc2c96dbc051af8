// Whole buffers of zlib or gzip data, through libdeflate, which is twice as fast as zlib but cannot
// stream.
#pragma once

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Fills all of `out`, or returns false if the data are damaged or of another size.
bool inflate_zlib(ByteSpan packed, std::span<uint8_t> out);

enum class Inflated : uint8_t { whole, damaged, too_large };
/// Unpacks a gzip file's members, one after another.
Inflated inflate_gzip(ByteSpan packed, size_t max_size, Bytes& out);

}  // namespace harker
