#pragma once

#include "harker/experiment/frame.h"

namespace harker {

/// A run-length form of a mask, which is quicker to go through than its pixels.
class MaskRuns {
 public:
  explicit MaskRuns(const PixelMask& mask);

  int width() const { return width_; }
  /// Writes the mark into the row's masked pixels.
  void paint_row(int y, uint16_t mark, uint16_t* row) const {
    for (const auto& [first, end] : rows_[y]) std::fill(row + first, row + end, mark);
  }

 private:
  int width_;
  std::vector<std::vector<std::pair<int, int>>> rows_;
};

}  // namespace harker
