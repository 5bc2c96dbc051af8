#include "harker/experiment/frame_band.h"

#include <bit>
#include <cstring>

namespace harker {

void FrameBand::open(const FrameSource& source, int number, int depth) {
  stream_ = source.stream(number, held_.scratch());
  wrap_ = -1;
  if (!stream_) {
    source.read(number, held_);
    return;
  }
  const auto [width, height, is_wide, longest_piece] = stream_->shape();
  const int overhang = static_cast<int>(longest_piece / width) + 1;
  int rows = static_cast<int>(std::bit_ceil<unsigned>(depth + overhang));
  if (rows < height) wrap_ = rows - 1;
  rows = std::min(rows, height);
  void* const pixels =
      is_wide ? static_cast<void*>(held_.reset<uint32_t>(width, rows + overhang).data())
              : held_.reset<uint16_t>(width, rows + overhang).data();
  row_size_ = width * (is_wide ? sizeof(uint32_t) : sizeof(uint16_t));
  ring_ = {static_cast<uint8_t*>(pixels), rows * row_size_};
  unpacked_ = 0;
}

void FrameBand::reach(int end_row) {
  while (stream_ && unpacked_ < end_row * row_size_) {
    const size_t at = unpacked_ % ring_.size();
    const size_t size = stream_->next(ring_.data() + at);
    if (at + size > ring_.size()) {
      std::memcpy(ring_.data(), ring_.data() + ring_.size(), at + size - ring_.size());
    }
    unpacked_ += size;
  }
}

void FrameBand::finish() {
  if (stream_) reach(stream_->shape().height);
}

}  // namespace harker
