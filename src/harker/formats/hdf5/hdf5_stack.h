#pragma once

#include <optional>
#include <vector>

#include "harker/formats/hdf5/hdf5_node.h"
#include "harker/formats/codecs/pixel_storage.h"

namespace harker {

/// A dataset of frames: (frame, slow, fast), or (frame, module, slow, fast) with the modules then
/// laid one under another.
class Hdf5Stack {
 public:
  /// Hold the lock. An InputError if the dataset is of another shape or type.
  explicit Hdf5Stack(Hdf5Node dataset);

  size_t count() const { return shape_[0]; }
  int width() const { return static_cast<int>(shape_.back()); }
  int height() const { return height_; }

  /// Needs no lock. Where each frame is one chunk, the library is not even entered.
  void read(size_t index, Frame& frame) const;
  /// Likewise, but as plain numbers with no markers. The frame is only scratch space.
  void read_values(size_t index, Frame& frame, std::span<float> values) const;
  /// As FrameSource::stream.
  std::unique_ptr<PixelStream> stream(size_t index, Bytes& scratch) const;
  /// Sends the frame's chunk as it is stored, if the device can unpack it.
  bool send_packed(size_t index, DeviceFrame& frame) const;

 private:
  struct Chunk {
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    unsigned skipped_filters = 0;
  };

  void locate_chunks();
  std::string fault_text(size_t index, const char* cause) const;
  /// As stored, in the frame's memory.
  std::span<uint8_t> read_stored(size_t index, Frame& frame) const;
  /// Its bytes go into the buffer.
  Chunk fetch_chunk(size_t index, Bytes& buffer) const;
  bool is_plausible(const Chunk& chunk) const {
    return chunk.size < 2 * storage_.size * width() * height() + 4096;
  }
  bool read_through_library(size_t index, std::span<uint8_t> out) const;

  Hdf5Node dataset_;
  std::vector<hsize_t> shape_;
  int height_ = 0;
  PixelStorage storage_;
  Hdf5Id memory_type_;
  std::optional<ChunkCodec> codec_;
  /// Empty if they are too many to locate beforehand.
  std::vector<Chunk> chunks_;
};

}  // namespace harker
