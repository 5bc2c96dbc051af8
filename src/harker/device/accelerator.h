// The choice of a device for a run, and the move to the CPU when it fails.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>

#include "harker/core/error.h"
#include "harker/device/device.h"

namespace harker {

/// What --device says.
struct DeviceRequest {
  enum class Kind : uint8_t { automatic, cpu, named };
  Kind kind = Kind::automatic;
  Backend backend = Backend::cuda;
  /// By default the back end's first usable GPU, or else its first usable device.
  std::optional<int> index;

  /// From auto, cpu, cuda[:N] or opencl[:N]; an InputError otherwise.
  static DeviceRequest parse(std::string_view text);
  std::string text() const;
};

/// What `auto` takes of these: the first usable GPU, with one that has its own memory preferred.
std::optional<DeviceInfo> best_gpu(const std::vector<DeviceInfo>& devices);

/// A run's device, if it has one. Any thread may use it.
class Accelerator {
 public:
  Accelerator() = default;
  /// As if it had been asked for by name.
  explicit Accelerator(Device device) : device_(std::move(device)), was_named_(true) {}
  /// An InputError if a device that is asked for by name cannot be had.
  explicit Accelerator(const DeviceRequest& request);

  /// Also after it has failed.
  const std::optional<Device>& device() const { return device_; }
  bool was_named() const { return was_named_; }

  /// The work returns false, before it has changed anything, for an input that it cannot take.
  using Work = std::function<bool(const Device&)>;
  /// Whether the work was done on the device; if not, do it on the CPU. After one DeviceFault no
  /// more work is tried.
  bool attempt(const std::string& step, const Work& work);
  /// For each step that was offered: the back end that did all of it, or else "cpu".
  std::map<std::string, std::string> places() const;
  /// Says that the device failed, if it did.
  std::optional<Warning> warning() const;
  /// Where and how it failed; empty if it did not.
  std::string failure() const;

 private:
  void retire(const std::string& label, const std::string& when, const DeviceFault& fault);

  std::optional<Device> device_;
  bool was_named_ = false;
  std::atomic<bool> has_failed_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> places_;
  std::string failure_;
};

/// The same for a step's options, in which null means the CPU.
inline bool attempt(Accelerator* accelerator, const std::string& step,
                    const Accelerator::Work& work) {
  return accelerator != nullptr && accelerator->attempt(step, work);
}

}  // namespace harker
