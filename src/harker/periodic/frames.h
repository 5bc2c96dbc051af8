// What the neighbour search and PME take: atoms in a periodic cell, in host or device memory. This
// header is installed. Lengths are in angstroms, though only PME's constant depends on that.
#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "harker/core/error.h"

namespace harker {

/// Elements that are not owned. In a device's memory, `data` is a CUDA device pointer or a cl_mem.
template <class T>
struct Array {
  T* data = nullptr;
  size_t size = 0;
  bool is_on_device = false;

  Array() = default;
  Array(T* first, size_t count) : data(first), size(count) {}
  /// From a vector, an array or a span.
  // NOLINTBEGIN(modernize-use-constraints): callers may be in C++17
  template <class Range, class = std::enable_if_t<std::is_convertible_v<
                             decltype(std::data(std::declval<Range&>())), T*>>>
  Array(Range& range) : data(std::data(range)), size(std::size(range)) {}
  // NOLINTEND(modernize-use-constraints)

  static Array on_device(void* handle, size_t count) {
    Array array(static_cast<T*>(handle), count);
    array.is_on_device = true;
    return array;
  }

  /// These are for host memory.
  T* begin() const { return data; }
  T* end() const { return data + size; }
  T& operator[](size_t i) const { return data[i]; }
};

/// One or more frames of the same number of atoms. Real is float or double.
template <class Real>
struct Frames {
  /// x, y and z of each atom, frame after frame. They may lie anywhere, so a cell needs no origin.
  Array<const Real> positions;
  /// The vectors a, b and c: nine numbers for all frames, or nine for each.
  Array<const Real> cells;
  size_t count = 1;
  /// The vector of an axis that is not periodic is ignored, and may be zero.
  std::array<bool, 3> periodic{true, true, true};
};

/// Where the work is done.
struct Execution {
  /// "cpu", "auto", "cuda", "opencl", or one with its number, such as "cuda:1".
  std::string device = "cpu";
  /// A CUstream (cudaStream_t) or an in-order cl_command_queue, to be used with its own context.
  /// Then `device` is "cuda" or "opencl".
  std::optional<void*> stream;
  /// Of the stream that is made otherwise, which keeps in step with CUDA's default stream. OpenCL
  /// has no priorities, and its arrays in device memory need the caller's queue.
  bool high_priority = false;
  /// 0 for one to each core. The results do not depend on it.
  int threads = 0;
};

/// An opened Execution, which Harker's own parts share.
class Engine;

}  // namespace harker
