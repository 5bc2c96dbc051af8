#pragma once

#include "harker/device/ordering.h"
#include "harker/neighbors/bvh_math.h"
#include "harker/periodic/any_frames.h"

namespace harker {

extern const Program neighbors_program;

/// AnyFrames with its arrays in device memory.
struct DeviceFrames {
  FramesLayout layout{};
  DeviceSpan<const uint8_t> positions, cells, mask;

  size_t total() const { return size_t{layout.atoms} * layout.frames; }
};

/// One BVH for each frame, built on the device with no host synchronisation. It needs doubles.
class DeviceBvh {
 public:
  void build(const Queue& queue, const DeviceFrames& frames, DeviceSpan<KernelStatus> status);

  /// Launches a kernel whose parameters end with HK_BVH_PARAMETERS.
  template <class... Arguments>
  void launch(const Queue& queue, const Kernel& kernel, Grid grid,
              const Arguments&... arguments) const {
    queue.launch(kernel, grid, arguments..., layout_, cells(), extents_.span(), sorted_.span(),
                 boxes_.span());
  }
  /// Launches such a kernel with one thread per atom.
  template <class... Arguments>
  void for_each_atom(const Queue& queue, const Kernel& kernel,
                     const Arguments&... arguments) const {
    queue.for_each(kernel, wrapped().size, arguments..., layout_, cells(), extents_.span(),
                   sorted_.span(), boxes_.span());
  }

  DeviceSpan<PeriodicCell> cells() const { return cells_.span(); }
  /// All atoms, in the caller's order.
  DeviceSpan<WrappedAtom> wrapped() const { return wrapped_.span(); }
  /// For each slot, the atom's index in the caller's batch.
  DeviceSpan<uint32_t> rows() const { return order_.items(); }

 private:
  BvhLayout layout_{};
  Buffer<PeriodicCell> cells_;
  Buffer<FrameExtent> extents_;
  Buffer<WrappedAtom> wrapped_, sorted_;
  Buffer<Aabb> boxes_;
  KeySort order_;
};

}  // namespace harker
