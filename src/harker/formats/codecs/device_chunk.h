#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"

namespace harker {

/// Starts to decode, on the device, the bitshuffle-LZ4 chunk that was just written to
/// `frame.stored`. That spares the host the decoding, and the bus most of the bytes. Returns false
/// if the kernel cannot take the chunk, or its block lengths are damaged.
bool unpack_on_device(ByteSpan chunk, const PixelStorage& storage, int width, int height,
                      DeviceFrame& frame);

}  // namespace harker
