#include "harker/formats/codecs/chunk_stream.h"

namespace harker {
namespace {

class ChunkStream : public PixelStream {
 public:
  ChunkStream(BitshuffleReader reader, const PixelStorage& storage, int width, int height,
              std::string fault)
      : reader_(std::move(reader)),
        storage_(storage),
        shape_{width, height, storage.size == 4, reader_.longest_block() / storage.size},
        fault_(std::move(fault)) {}

  Shape shape() const override { return shape_; }
  size_t next(uint8_t* pixels) override {
    const size_t size = reader_.next(pixels);
    if (size == 0) throw FrameFault(FrameFault::Kind::unreadable, fault_);
    storage_.finish({pixels, size});
    return storage_.size == 1 ? 2 * size : size;
  }

 private:
  BitshuffleReader reader_;
  PixelStorage storage_;
  Shape shape_;
  std::string fault_;
};

}  // namespace

std::unique_ptr<PixelStream> stream_chunk(ChunkCodec codec, ByteSpan chunk,
                                          const PixelStorage& storage, int width, int height,
                                          std::string fault) {
  return std::make_unique<ChunkStream>(
      BitshuffleReader(codec, chunk, storage.size, storage.size * width * height), storage, width,
      height, std::move(fault));
}

}  // namespace harker
