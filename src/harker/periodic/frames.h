// The input of the neighbour search and of PME: atoms in a triclinic cell, in host or device
// memory. This header is installed. Lengths are in angstroms, though only kCoulomb depends on that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "harker/core/error.h"

namespace harker {

/// A view of `size` elements that the caller owns. If `is_on_device`, `data` is a CUDA device
/// pointer or a cl_mem.
template <class T>
struct Array {
  T* data = nullptr;
  size_t size = 0;
  bool is_on_device = false;

  Array() = default;
  Array(T* first, size_t count) : data(first), size(count) {}
  /// A view of a std::vector, std::array or std::span in host memory.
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

  /// Iteration and indexing are for host memory only.
  T* begin() const { return data; }
  T* end() const { return data + size; }
  T& operator[](size_t i) const { return data[i]; }
};

/// A batch of `count` configurations with the same number of atoms, up to 2^30 atoms in all. Real
/// is float or double.
template <class Real>
struct Frames {
  /// x, y and z of each atom, frame after frame. Atoms need not be wrapped into the cell.
  Array<const Real> positions;
  /// ax ay az bx by bz cx cy cz: once for the batch, or once for each frame. The vectors may have
  /// any orientation, tilt and handedness, but must be linearly independent.
  Array<const Real> cells;
  size_t count = 1;
  /// Along a, b and c. The vector of a non-periodic axis is ignored, and may be zero.
  std::array<bool, 3> periodic{true, true, true};
};

/// A batch of structures of any sizes, each with its own cell, in host memory.
template <class Real>
struct Structures {
  /// x, y and z of each atom, structure after structure.
  Array<const Real> positions;
  /// Nine numbers for each structure, as in Frames.
  Array<const Real> cells;
  /// The number of atoms in each structure.
  Array<const int64_t> sizes;
  /// Empty if all axes are periodic, or else three flags for each structure.
  Array<const uint8_t> periodic;
};

/// The device, stream and threads that do the work.
struct Execution {
  /// "cpu", "cuda", "opencl", a numbered device such as "cuda:1", or "auto": a GPU if there is one.
  std::string device = "cpu";
  /// The caller's CUstream (cudaStream_t) or in-order cl_command_queue, with `device` "cuda" or
  /// "opencl". All work goes into it, in its own context. Arrays in OpenCL memory require one.
  std::optional<void*> stream;
  /// Without `stream`, Harker creates a stream that synchronises with CUDA's default stream. This
  /// flag gives it the highest priority; OpenCL has no priorities.
  bool high_priority = false;
  /// The number of CPU threads, or 0 for one per core. The results do not depend on it.
  int threads = 0;
};

/// An opened Execution. It is internal: Harker's own commands share one between solvers.
class Engine;

}  // namespace harker
