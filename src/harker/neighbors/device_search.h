#pragma once

#include "harker/neighbors/device_bvh.h"
#include "harker/neighbors/search_job.h"
#include "harker/neighbors/verlet_math.h"

namespace harker {

/// NeighborSearch on a device.
class DeviceSearch {
 public:
  explicit DeviceSearch(Queue queue) : queue_(std::move(queue)) {}

  /// Returns false if the list would overflow the device's memory or its 31-bit counts.
  bool start(const SearchJob& job);
  bool is_done() const { return done_.is_done(); }
  NeighborRows queued() const { return rows_; }
  NeighborRows finish();
  /// For a list that was kept on the device.
  Array<const double> vectors();

 private:
  /// An output array, which either stays on the device or is staged for the host.
  template <class T>
  struct Output {
    Staged<T> staged;
    Buffer<T> kept;

    DeviceSpan<T> reserve(const Queue& queue, size_t count, bool stays) {
      return stays ? kept.resize(queue, count) : staged.reserve(count);
    }
  };

  DeviceSpan<KernelStatus> clear_status();
  KernelStatus read_status();
  void reserve_rows(size_t entries);
  void prepare_verlet_cells();
  bool reuse();
  bool list_pairs();
  size_t max_entries() const;

  Queue queue_;
  DeviceInput<uint8_t> positions_{queue_}, cells_{queue_}, mask_{queue_};
  Staged<KernelStatus> status_{queue_};
  Output<int64_t> starts_{Staged<int64_t>(queue_)};
  Output<Neighbor> entries_{Staged<Neighbor>(queue_)};
  DeviceBvh bvh_;
  Buffer<uint32_t> sizes_;
  PrefixSum prefix_sum_;
  Buffer<VerletCell> verlet_cells_;
  Buffer<Vec3> references_, vectors_;

  SearchJob job_;
  DeviceFrames frames_;
  /// True if the outputs hold the complete list of job_.
  bool has_list_ = false;
  DeviceSpan<int64_t> start_span_;
  DeviceSpan<Neighbor> entry_span_;
  NeighborRows rows_;
  Event done_;
};

}  // namespace harker
