#pragma once

#include <array>
#include <mutex>

#include "harker/core/memory.h"
#include "harker/experiment/frame.h"

namespace harker {

/// Each pixel's sum and maximum over some frames, less the pedestal and only where it is trusted.
/// They are integers, so that the order in which threads add frames does not matter.
class FrameSum {
 public:
  /// The maximum of a pixel that has never been trusted.
  static constexpr uint32_t kNever = UINT32_MAX;

  explicit FrameSum(size_t size);
  /// Many threads may call it at once.
  void add(const Frame& frame, const Panel& panel);
  std::span<uint32_t> sums() const { return sums_.span(); }
  std::span<uint32_t> maxima() const { return maxima_.span(); }

 private:
  Scratch<uint32_t> sums_, maxima_;
  std::array<std::mutex, 64> row_locks_;
};

}  // namespace harker
