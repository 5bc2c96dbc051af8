#include "harker/trials/packed_sweep.h"

#include "harker/core/parallel.h"
#include "harker/experiment/device_frame.h"
#include "harker/formats/codecs/chunk_stream.h"
#include "harker/formats/codecs/device_chunk.h"

namespace harker {
namespace {

constexpr int kDistinctFrames = 4;
constexpr PixelStorage kTrialStorage{.size = 2};

}  // namespace

std::shared_ptr<const PackedSweep> PackedSweep::of(TrialSize size) {
  if (size == TrialSize::small) {
    return std::make_shared<PackedSweep>(SimulationOptions{.cell = {40, 40, 30, 90, 90, 90},
                                                           .d_min = 2.4,
                                                           .pixels = 320,
                                                           .frames = kDistinctFrames,
                                                           .width = 1,
                                                           .photons = 400});
  }
  // Every thread has some frames of 4 megapixels.
  return std::make_shared<PackedSweep>(SimulationOptions{.cell = {58, 58, 150, 90, 90, 90},
                                                         .pixels = 2048,
                                                         .frames = std::max(16, 8 * thread_count()),
                                                         .width = 0.2});
}

PackedSweep::PackedSweep(const SimulationOptions& options) : chunks_(kDistinctFrames) {
  SimulationOptions first_frames = options;
  first_frames.frames = kDistinctFrames;
  first_frames.drift = 0;
  const SimulatedSweep sweep(first_frames);
  experiment_ = sweep.experiment();
  experiment_.scan.frames.last = options.frames;
  mask_ = sweep.mask();
  parallel_for(chunks_.size(), [&](size_t n) {
    Frame frame;
    sweep.read(static_cast<int>(n) + 1, frame);
    std::vector<uint16_t> pixels(frame.size());
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint16_t>(frame[i]);
    chunks_[n] = encode_bitshuffle_lz4(
        {reinterpret_cast<const uint8_t*>(pixels.data()), 2 * pixels.size()}, 2);
  });
}

void PackedSweep::read(int number, Frame& frame) const {
  const auto pixels = frame.reset<uint16_t>(mask_.width(), mask_.height());
  decode_chunk(ChunkCodec::bitshuffle_lz4, chunk(number), 2,
               {reinterpret_cast<uint8_t*>(pixels.data()), pixels.size_bytes()});
}

void PackedSweep::send(int number, DeviceFrame& frame) const {
  std::ranges::copy(chunk(number), frame.stored.write(chunk(number).size()).begin());
  unpack_on_device(chunk(number), kTrialStorage, mask_.width(), mask_.height(), frame);
}

std::unique_ptr<PixelStream> PackedSweep::stream(int number,
                                                 std::vector<uint8_t>& /*scratch*/) const {
  return stream_chunk(ChunkCodec::bitshuffle_lz4, chunk(number), kTrialStorage, mask_.width(),
                      mask_.height(), {});
}

}  // namespace harker
