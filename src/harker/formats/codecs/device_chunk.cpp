#include "harker/formats/codecs/device_chunk.h"

#include "harker/experiment/device_frame.h"
#include "harker/formats/codecs/chunk.h"
#include "harker/formats/codecs/chunk_math.h"

namespace harker {

extern const Program chunk_program;

bool unpack_on_device(ByteSpan chunk, const PixelStorage& storage, int width, int height,
                      DeviceFrame& frame) {
  const size_t pixels = static_cast<size_t>(width) * height;
  const auto blocks = find_blocks(chunk, storage.size, pixels);
  if (storage.is_float || storage.lowest != 0 || !blocks || blocks->starts.size() < 2 ||
      blocks->size > kLargestDeviceBlock) {
    return false;
  }
  const ChunkLayout layout{static_cast<uint32_t>(pixels), static_cast<uint32_t>(pixels / 8 * 8),
                           static_cast<uint32_t>(blocks->size / storage.size),
                           static_cast<uint32_t>(storage.size), storage.first_marker()};
  const Queue& queue = frame.queue;
  const auto unpacked = frame.unpacked.resize(queue, pixels * std::max<size_t>(storage.size, 2));
  const auto starts = frame.block_starts.send(blocks->starts);
  const auto damage = frame.damage.reserve(1);
  queue.zero(damage);
  queue.launch({chunk_program, "unpack_blocks"},
               {starts.size - 1, queue.device().info().subgroup_size}, layout, frame.stored.send(),
               starts, unpacked, damage);
  frame.damage.fetch();
  frame.layout = {width, storage.size == 4 ? 1 : 0};
  frame.pixels = unpacked;
  frame.was_packed = true;
  return true;
}

}  // namespace harker
