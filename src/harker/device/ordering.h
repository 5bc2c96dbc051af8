// An asynchronous prefix sum and sort, which put a kernel's output in the CPU's order.
#pragma once

#include <array>

#include "harker/device/buffer.h"

namespace harker {

extern const Program ordering_program;

class PrefixSum {
 public:
  /// An exclusive scan, in place.
  void run(const Queue& queue, DeviceSpan<uint32_t> values) { run(queue, values, 0); }

 private:
  void run(const Queue& queue, DeviceSpan<uint32_t> values, size_t level);

  std::array<Buffer<uint32_t>, 4> totals_;
};

/// A stable merge sort of (key, item number) pairs, which a kernel fills in.
class KeySort {
 public:
  void resize(const Queue& queue, size_t count);
  DeviceSpan<uint64_t> keys() const { return keys_[0].span(); }
  DeviceSpan<uint32_t> items() const { return items_[0].span(); }
  /// Sorts the first `count` pairs. It swaps buffers, so call keys() and items() again afterwards.
  void sort(const Queue& queue, size_t count);

  /// to[i] = from[items()[i]].
  template <class T>
  void gather(const Queue& queue, DeviceSpan<T> from, DeviceSpan<T> to) const {
    static_assert(sizeof(T) % 4 == 0);
    queue.for_each({ordering_program, "gather_words"}, to.size_bytes() / 4, uint32_t{sizeof(T) / 4},
                   items(), from, to);
  }

 private:
  std::array<Buffer<uint64_t>, 2> keys_;
  std::array<Buffer<uint32_t>, 2> items_;
};

}  // namespace harker
