#pragma once

#include <functional>

#include "harker/device/shrinking.h"
#include "harker/experiment/device_frame.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/integrate/placed_slice.h"

namespace harker {

/// SliceReader's work on a device: the frame stays there, and only the peaks' pixels and the
/// backgrounds' totals come back. The slices are the CPU's, bit for bit where the device's square
/// root and division are exact.
class DeviceSlices {
 public:
  /// Backgrounds that have outliers come back as lists of pixels, in a buffer that starts with this
  /// capacity and grows when it must.
  DeviceSlices(const Device& device, const Detector& detector, const ProfileModel& model,
               const PixelMask& mask, size_t first_capacity = 32768);

  enum class Outcome : uint8_t { read, faulty_frame, no_memory };
  using Place = std::function<std::span<const PlacedSlice>()>;
  /// `place` gives all the slices on the frame, and is called while the frame is on its way.
  /// Several threads may call this at once, if the device has the memory.
  Outcome read(const SweepFrames& frames, int number, const Place& place);
  /// How many calls at once the device has the memory for.
  size_t max_calls() const { return on_device_.room_for(12); }

 private:
  /// One thread's queue and buffers.
  struct Lane {
    Lane(const Device& device, size_t listed_capacity) : frame(device), capacity(listed_capacity) {}
    DeviceFrame frame;
    Staged<SliceRequest> requests{frame.queue};
    Staged<SliceTotals> slice_totals{frame.queue};
    Staged<float> peaks{frame.queue};
    Staged<uint32_t> listed{frame.queue};
    Buffer<uint32_t> claims;
    size_t capacity;
    std::vector<uint32_t> first_values;
  };

  bool read_in(Lane& lane, const SweepFrames& frames, int number, const Place& place) const;
  DeviceSpan<SliceRequest> send_requests(Lane& lane, std::span<const PlacedSlice> placed) const;
  void take_backgrounds(Lane& lane, DeviceSpan<SliceRequest> requests) const;
  void fill_slices(const Lane& lane, std::span<const PlacedSlice> placed) const;

  Queue queue_;
  const Detector& detector_;
  const ProfileModel& model_;
  DeviceDetector on_device_;
  size_t first_capacity_;
  Buffer<ReferenceProfile> tables_;
  LanePool<Lane> lanes_;
};

}  // namespace harker
