#include "harker/experiment/mask_runs.h"

#include <cstring>

#include "harker/core/parallel.h"

namespace harker {

MaskRuns::MaskRuns(const PixelMask& mask) : width_(mask.width()), rows_(mask.height()) {
  parallel_for(rows_.size(), [&](size_t y) {
    const uint8_t* const row = mask.data() + y * width_;
    const auto next = [&](int from, uint8_t value) {
      const void* const found = std::memchr(row + from, value, width_ - from);
      return found != nullptr ? static_cast<int>(static_cast<const uint8_t*>(found) - row) : width_;
    };
    for (int x = next(0, 0); x < width_; x = next(rows_[y].back().second, 0)) {
      rows_[y].emplace_back(x, next(x, 1));
    }
  });
}

}  // namespace harker
