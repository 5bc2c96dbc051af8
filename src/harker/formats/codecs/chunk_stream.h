#pragma once

#include "harker/formats/codecs/chunk.h"
#include "harker/formats/codecs/pixel_storage.h"

namespace harker {

/// A stream of a bitshuffled chunk's pixels. The chunk must outlive it. If that proves damaged, the
/// stream throws a FrameFault with this text.
std::unique_ptr<PixelStream> stream_chunk(ChunkCodec codec, ByteSpan chunk,
                                          const PixelStorage& storage, int width, int height,
                                          std::string fault);

}  // namespace harker
