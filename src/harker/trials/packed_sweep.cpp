#include "harker/trials/packed_sweep.h"

#include "harker/core/parallel.h"
#include "harker/experiment/device_frame.h"
#include "harker/formats/codecs/chunk_stream.h"
#include "harker/formats/codecs/device_chunk.h"

namespace harker {
namespace {

constexpr int kDistinctFrames = 4;

}  // namespace

std::shared_ptr<const PackedSweep> PackedSweep::of(TrialSize size) {
  // Between them the two sizes have both widths of pixel.
  if (size == TrialSize::small) {
    return std::make_shared<PackedSweep>(SimulationOptions{.cell = {40, 40, 30, 90, 90, 90},
                                                           .d_min = 2.4,
                                                           .pixels = 320,
                                                           .frames = kDistinctFrames,
                                                           .width = 1,
                                                           .photons = 400},
                                         sizeof(uint32_t));
  }
  // Every thread has some frames of 4 megapixels.
  return std::make_shared<PackedSweep>(SimulationOptions{.cell = {58, 58, 150, 90, 90, 90},
                                                         .pixels = 2048,
                                                         .frames = std::max(16, 8 * thread_count()),
                                                         .width = 0.2},
                                       sizeof(uint16_t));
}

PackedSweep::PackedSweep(const SimulationOptions& options, size_t pixel_size)
    : storage_{.size = pixel_size}, chunks_(kDistinctFrames) {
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
    Bytes pixels(frame.size() * pixel_size);
    for (size_t at = 0; at < pixels.size(); ++at) {
      pixels[at] = static_cast<uint8_t>(frame[at / pixel_size] >> 8 * (at % pixel_size));
    }
    chunks_[n] = encode_bitshuffle_lz4(pixels, pixel_size);
  });
}

void PackedSweep::read(int number, Frame& frame) const {
  decode_chunk(ChunkCodec::bitshuffle_lz4, chunk(number), storage_.size,
               storage_.prepare(frame, mask_.width(), mask_.height()));
}

void PackedSweep::send(int number, DeviceFrame& frame) const {
  std::ranges::copy(chunk(number), frame.stored.write(chunk(number).size()).begin());
  unpack_on_device(chunk(number), storage_, mask_.width(), mask_.height(), frame);
}

std::unique_ptr<PixelStream> PackedSweep::stream(int number,
                                                 std::vector<uint8_t>& /*scratch*/) const {
  return stream_chunk(ChunkCodec::bitshuffle_lz4, chunk(number), storage_, mask_.width(),
                      mask_.height(), {});
}

}  // namespace harker
