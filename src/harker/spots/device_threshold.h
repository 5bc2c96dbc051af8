#pragma once

#include <functional>
#include <optional>

#include "harker/device/shrinking.h"
#include "harker/experiment/device_frame.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/spots/threshold.h"

namespace harker {

/// Runs find_strong_pixels on a device, for all panels at once, with the same result
/// (tests/spots/device_threshold_test.cpp).
class DeviceThreshold {
 public:
  /// Each panel's gain replaces the rule's. The room for strong pixels grows when it must.
  DeviceThreshold(const Device& device, const Detector& detector, const PixelMask& mask,
                  const ThresholdRule& rule, size_t first_capacity = 16384);

  /// The receiver gets a frame's number, and each panel's strong pixels.
  using Receiver = std::function<void(int, std::vector<std::vector<StrongPixel>>)>;
  /// Each frame is read and sent while the one before it is worked on. Frames that cannot be had,
  /// or prove damaged, are passed over. Several threads may call it at once. False if the
  /// device has proved to have no memory for one more of them.
  bool run(const SweepFrames& frames, FrameRange range, const Receiver& receive);
  /// The number of calls of run() at once for which the device has the memory.
  size_t max_calls() const { return detector_.room_for(16); }

 private:
  struct Lane {
    Lane(const Device& device, size_t room) : frame(device), capacity(room) {}
    DeviceFrame frame;
    Staged<FoundPixel> found{frame.queue};
    size_t capacity;
    std::optional<int> number;
  };

  void start(Lane& lane) const;
  void finish(Lane& lane, const Receiver& receive) const;

  Queue queue_;
  DeviceDetector detector_;
  ThresholdRule rule_;
  size_t first_capacity_;
  Buffer<PanelTile> tiles_;
  LanePool<std::array<std::optional<Lane>, 2>> lanes_;
};

}  // namespace harker
