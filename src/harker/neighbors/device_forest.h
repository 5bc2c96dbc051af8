#pragma once

#include "harker/device/ordering.h"
#include "harker/neighbors/tree_math.h"
#include "harker/periodic/any_frames.h"

namespace harker {

extern const Program neighbors_program;

/// Frames whose arrays are on the device.
struct DeviceFrames {
  FramesLayout layout{};
  DeviceSpan<const uint8_t> positions, cells, mask;

  size_t total() const { return size_t{layout.atoms} * layout.frames; }
};

/// Each frame's tree, built on the device without a wait. It needs double precision.
class DeviceForest {
 public:
  void build(const Queue& queue, const DeviceFrames& frames, DeviceSpan<Findings> findings);

  /// For a kernel whose last parameters are those of tree_of_frame, less the frame.
  template <class... Arguments>
  void launch(const Queue& queue, const Kernel& kernel, Grid grid,
              const Arguments&... arguments) const {
    queue.launch(kernel, grid, arguments..., layout_, cells(), tallies_.span(), sorted_.span(),
                 boxes_.span());
  }
  /// Likewise, with a thread to each atom.
  template <class... Arguments>
  void for_each_atom(const Queue& queue, const Kernel& kernel,
                     const Arguments&... arguments) const {
    queue.for_each(kernel, placed().size, arguments..., layout_, cells(), tallies_.span(),
                   sorted_.span(), boxes_.span());
  }

  DeviceSpan<PeriodicCell> cells() const { return cells_.span(); }
  /// In the caller's order.
  DeviceSpan<PlacedAtom> placed() const { return placed_.span(); }
  /// The caller's place of each atom in the trees' order.
  DeviceSpan<uint32_t> rows() const { return order_.items(); }

 private:
  ForestLayout layout_{};
  Buffer<PeriodicCell> cells_;
  Buffer<FrameTally> tallies_;
  Buffer<PlacedAtom> placed_, sorted_;
  Buffer<Bounds> boxes_;
  KeySort order_;
};

}  // namespace harker
