#pragma once

#include <optional>
#include <vector>

#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/hdf5/filters.h"
#include "harker/formats/hdf5/node.h"

namespace harker {

/// A dataset of frames: (frame, slow, fast), or (frame, module, slow, fast) with the modules then
/// laid one under another, or (frame, channel, slow, fast) of which one channel is read.
class Hdf5Stack {
 public:
  /// Hold hdf5_lock() to construct it; the methods take the lock themselves if they need it. Throws
  /// an InputError if the dataset is of another shape or type.
  explicit Hdf5Stack(Hdf5Node dataset, std::optional<size_t> channel = std::nullopt);

  size_t count() const { return shape_[0]; }
  int width() const { return static_cast<int>(shape_.back()); }
  int height() const { return height_; }
  const Hdf5Node& dataset() const { return dataset_; }
  bool may_be_negative() const { return storage_.may_be_negative(); }
  /// False for a frame whose chunk was never written.
  bool is_written(size_t index) const;

  /// Reads a frame, counted from 0, or throws a FrameFault. Where each frame is one chunk, the
  /// chunk is read and decoded outside the library, so that all threads can work at once.
  /// `lowest` is that of PixelStorage.
  void read(size_t index, Frame& frame, int lowest = 0) const {
    storage_.with_lowest(lowest).finish(read_stored(index, frame));
  }
  /// Reads a frame as plain numbers, with no value taken as a marker. `frame` is scratch space.
  void read_values(size_t index, Frame& frame, std::span<float> values) const;
  /// A stream of the pixels, as in FrameSource::stream; null unless the chunk is bitshuffled.
  std::unique_ptr<PixelStream> stream(size_t index, Bytes& scratch, int lowest) const;
  /// Sends the frame's chunk still compressed. Returns false if the device cannot decode it.
  bool send_packed(size_t index, DeviceFrame& frame) const;

 private:
  struct Chunk {
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    unsigned skipped_filters = 0;
  };

  std::array<hsize_t, 4> corner_of(size_t index) const { return {index, channel_}; }
  void locate_chunks();
  std::string fault_text(size_t index, const char* cause) const;
  /// Decompresses the pixels into the frame's memory, still in their stored type.
  std::span<uint8_t> read_stored(size_t index, Frame& frame) const;
  /// Reads a chunk's compressed bytes into the buffer. The size is 0 if that fails.
  Chunk fetch_chunk(size_t index, Bytes& buffer) const;
  /// No codec doubles its input, so a larger chunk means a damaged index.
  bool is_plausible(const Chunk& chunk) const {
    return chunk.size < 2 * storage_.size * width() * height() + 4096;
  }

  Hdf5Node dataset_;
  /// The dataset's shape, with 1 for the channels if one is chosen.
  std::vector<hsize_t> shape_;
  hsize_t channel_ = 0;
  int height_ = 0;
  PixelStorage storage_;
  Hdf5Id memory_type_;
  std::optional<ChunkCodec> codec_;
  /// Where each frame lies in the file; empty if the frames were not located beforehand.
  std::vector<Chunk> chunks_;
};

}  // namespace harker
