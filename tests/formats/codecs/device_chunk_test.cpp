#include "harker/formats/codecs/device_chunk.h"

#include <gtest/gtest.h>

#include "harker/experiment/device_frame.h"
#include "harker/formats/codecs/chunk.h"
#include "support/devices.h"
#include "support/models.h"

namespace harker::test {
namespace {

// What the device makes of a chunk; empty if it declines it or finds it damaged.
Bytes unpacked_by(DeviceFrame& frame, const Bytes& chunk, const PixelStorage& storage, int width) {
  const auto stored = frame.stored.write(chunk.size());
  std::ranges::copy(chunk, stored.begin());
  if (!unpack_on_device(stored, storage, width, 1, frame) || frame.is_damaged()) return {};
  return frame.queue.download(frame.pixels);
}

Bytes unpacked_on_cpu(const Bytes& chunk, const PixelStorage& storage, int width) {
  Frame frame;
  const auto out = storage.prepare(frame, width, 1);
  if (!decode_chunk(ChunkCodec::bitshuffle_lz4, chunk, storage.size, out)) return {};
  storage.finish(out);
  return {out.data(), out.data() + width * std::max<size_t>(storage.size, 2)};
}

// Runs of zeros, of short patterns, of counts and of noise, which give LZ4 all its kinds of work.
Bytes varied_chunk(size_t element_size, int width, Random& random) {
  Bytes elements(element_size * width);
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::array kinds{i % element_size == 0 ? 1.0 * random.poisson(0.5) : 0, 0.0,
                           random.uniform(0, 256), 37.0 * static_cast<double>(i % 7)};
    elements[i] = static_cast<uint8_t>(kinds.at(i / 5000 % 4));
  }
  return encode_bitshuffle_lz4(elements, element_size);
}

TEST(DeviceFrames, UnpackAsTheCpuDoes) {
  for_each_device([](const Device& device) {
    DeviceFrame frame(device);
    Random random(1);
    for (const PixelStorage storage : {PixelStorage{1}, {1, true}, {2}, {2, true}, {4}}) {
      for (const int width : {8, 8192, 21003}) {
        const Bytes chunk = varied_chunk(storage.size, width, random);
        const Bytes found = unpacked_by(frame, chunk, storage, width);
        EXPECT_TRUE(!found.empty() && found == unpacked_on_cpu(chunk, storage, width))
            << storage.size << " bytes, " << width << " pixels";
      }
    }
    EXPECT_EQ(launches(device, "unpack_blocks"), 15);
  });
}

TEST(DeviceFrames, DamageIsFoundOrReadAsTheCpuReadsIt) {
  for_each_device([](const Device& device) {
    DeviceFrame frame(device);
    Random random(2);
    const Bytes sound = varied_chunk(2, 5003, random);
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      Bytes chunk = sound;
      const auto at = static_cast<size_t>(random.uniform() * static_cast<double>(chunk.size()));
      chunk[at] = trial % 2 == 0 ? 255 : static_cast<uint8_t>(random.uniform(0, 256));
      if (trial % 10 == 0) chunk.resize(at);
      const Bytes found = unpacked_by(frame, chunk, {2}, 5003);
      refused += found.empty() ? 1 : 0;
      EXPECT_TRUE(found.empty() || found == unpacked_on_cpu(chunk, {2}, 5003)) << trial;
    }
    EXPECT_GT(refused, 60);
    EXPECT_GT(launches(device, "unpack_blocks"), 200);
  });
}

}  // namespace
}  // namespace harker::test
