#pragma once

#include "harker/neighbors/device_forest.h"
#include "harker/neighbors/search_job.h"
#include "harker/neighbors/skin_math.h"

namespace harker {

/// NeighborSearch on a device.
class DeviceSearch {
 public:
  explicit DeviceSearch(Queue queue) : queue_(std::move(queue)) {}

  /// False if there are more entries than its memory or its 31-bit counts hold.
  bool start(const SearchJob& job);
  bool is_done() const { return done_.is_done(); }
  NeighborRows queued() const { return rows_; }
  NeighborRows finish();

 private:
  /// An output, in the device's memory alone or with a twin for the host.
  template <class T>
  struct Output {
    Staged<T> staged;
    Buffer<T> kept;

    DeviceSpan<T> reserve(const Queue& queue, size_t count, bool stays) {
      return stays ? kept.resize(queue, count) : staged.reserve(count);
    }
  };

  DeviceSpan<Findings> clear_findings();
  Findings read_findings();
  void reserve_rows(size_t entries);
  void compare_cells();
  bool reuse();
  bool list_pairs();
  size_t most_entries() const;

  Queue queue_;
  DeviceInput<uint8_t> positions_{queue_}, cells_{queue_}, mask_{queue_};
  Staged<Findings> findings_{queue_};
  Output<int64_t> starts_{Staged<int64_t>(queue_)};
  Output<Neighbor> entries_{Staged<Neighbor>(queue_)};
  DeviceForest forest_;
  Buffer<uint32_t> sizes_;
  PrefixSum prefix_sum_;
  Buffer<SkinCell> skin_cells_;
  Buffer<Vec3> kept_places_;

  SearchJob job_;
  DeviceFrames frames_;
  /// Whether the outputs hold the whole list of job_.
  bool has_list_ = false;
  DeviceSpan<int64_t> start_span_;
  DeviceSpan<Neighbor> entry_span_;
  NeighborRows rows_;
  Event done_;
};

}  // namespace harker
