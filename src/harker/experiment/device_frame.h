#pragma once

#include "harker/device/buffer.h"
#include "harker/experiment/frame.h"
#include "harker/experiment/pixel_math.h"

namespace harker {

/// A frame in a device's memory, with the queue that brings it there. One thread's workspace.
struct DeviceFrame {
  explicit DeviceFrame(const Device& device) : queue(device) {}

  /// Starts to copy the frame to the device.
  void upload(const Frame& frame);
  /// Whether a chunk that the device unpacked proved to be damaged. Waits for the unpacking.
  bool is_damaged() const { return was_packed && damage.read()[0] != 0; }

  Queue queue;
  FrameLayout layout{};
  /// The pixels, which any work that is queued from now on may use.
  DeviceSpan<const uint8_t> pixels;

  /// The members below are scratch space for the FrameSource that sends the frame.
  Frame on_host;
  Staged<uint8_t> stored{queue};
  Staged<uint32_t> block_starts{queue}, damage{queue};
  Buffer<uint8_t> unpacked;
  bool was_packed = false;
};

/// What all frames of a sweep share on a device.
struct DeviceDetector {
  DeviceDetector(const Queue& queue, const Detector& detector, const PixelMask& mask);

  /// How many workspaces of so many bytes for each pixel fit in half of the device's free memory.
  size_t room_for(size_t bytes_per_pixel) const;

  Buffer<uint8_t> usable;
  Buffer<PanelPixels> panels;
  size_t device_memory;
};

}  // namespace harker
