#pragma once

#include "harker/formats/file_io.h"
#include "harker/formats/pixel_storage.h"

namespace harker {

/// Starts to unpack, on the device, the bitshuffle-LZ4 chunk that was just written to
/// `frame.stored`. Copying the pixels themselves would take as long as thresholding them on the
/// host. False if the kernel cannot take the chunk, or its framing is damaged.
bool unpack_on_device(ByteSpan chunk, const PixelStorage& storage, int width, int height,
                      DeviceFrame& frame);

}  // namespace harker
