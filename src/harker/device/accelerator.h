// The choice of a device for a run, and the fallback to the CPU when it fails.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>

#include "harker/core/error.h"
#include "harker/device/device.h"

namespace harker {

/// The value of --device.
struct DeviceRequest {
  enum class Kind : uint8_t { automatic, cpu, named };
  Kind kind = Kind::automatic;
  Backend backend = Backend::cuda;
  /// If unset, the back end's best GPU is taken, or else its first usable device.
  std::optional<int> index;

  /// Reads auto, cpu, cuda[:N] or opencl[:N]. Throws InputError for anything else.
  static DeviceRequest parse(std::string_view text);
  std::string text() const;
};

/// The device that `auto` takes: the first usable discrete GPU, or else an integrated one.
std::optional<DeviceInfo> best_gpu(const std::vector<DeviceInfo>& devices);

/// A run's device, if it has one. Any thread may use it.
class Accelerator {
 public:
  Accelerator() = default;
  /// Uses this device as though --device had named it.
  explicit Accelerator(Device device) : device_(std::move(device)), is_explicit_(true) {}
  /// Throws InputError if a named device cannot be opened.
  explicit Accelerator(const DeviceRequest& request);

  /// The device stays set after it has failed.
  const std::optional<Device>& device() const { return device_; }
  bool is_explicit() const { return is_explicit_; }

  /// Work that cannot take its input returns false, before it has changed anything.
  using Work = std::function<bool(const Device&)>;
  /// Offers the work to the device. If this returns false, the caller does it on the CPU. After one
  /// DeviceFault the device is offered nothing more.
  bool attempt(const std::string& step, const Work& work);
  /// For each step that was offered, the back end that did all of it, or else "cpu".
  std::map<std::string, std::string> places() const;
  /// The warning device_failed, if the device did fail.
  std::optional<Warning> warning() const;
  /// Where and how the device failed; empty if it did not.
  std::string failure() const;

 private:
  void record_failure(const std::string& label, const std::string& when, const DeviceFault& fault);

  std::optional<Device> device_;
  bool is_explicit_ = false;
  std::atomic<bool> has_failed_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> places_;
  std::string failure_;
};

/// Accelerator::attempt for the pointer in a step's options, where null means the CPU.
inline bool attempt(Accelerator* accelerator, const std::string& step,
                    const Accelerator::Work& work) {
  return accelerator != nullptr && accelerator->attempt(step, work);
}

}  // namespace harker
