// Putting a kernel's output into the CPU's order, on the device. Nothing here waits.
#pragma once

#include <array>

#include "harker/device/buffer.h"

namespace harker {

class PrefixSum {
 public:
  /// Replaces each value with the sum of those before it.
  void run(const Queue& queue, DeviceSpan<uint32_t> values) { run(queue, values, 0); }

 private:
  void run(const Queue& queue, DeviceSpan<uint32_t> values, size_t level);

  std::array<Buffer<uint32_t>, 4> totals_;
};

/// Keys, each with the number of an item, for a kernel to fill in.
class KeySort {
 public:
  void resize(const Queue& queue, size_t count);
  DeviceSpan<uint64_t> keys() const { return keys_[0].span(); }
  DeviceSpan<uint32_t> items() const { return items_[0].span(); }
  /// Sorts the first `count`, keeping equal keys in order. Ask for keys() and items() again after.
  void sort(const Queue& queue, size_t count);

  /// Fills `to` with the elements of `from` that the first items name.
  template <class T>
  void gather(const Queue& queue, DeviceSpan<T> from, DeviceSpan<T> to) const {
    static_assert(sizeof(T) % 4 == 0);
    gather_words(queue, sizeof(T) / 4, {from.handle}, {to.handle, to.size_bytes() / 4});
  }

 private:
  void gather_words(const Queue& queue, uint32_t words, DeviceSpan<uint32_t> from,
                    DeviceSpan<uint32_t> to) const;

  std::array<Buffer<uint64_t>, 2> keys_;
  std::array<Buffer<uint32_t>, 2> items_;
};

}  // namespace harker
