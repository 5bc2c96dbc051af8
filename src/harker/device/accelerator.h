// The choice of a device for a run, and the fallback to the CPU when it fails.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "harker/core/error.h"
#include "harker/device/trial.h"

namespace harker {

/// The value of --device.
struct DeviceRequest {
  enum class Kind : uint8_t { automatic, cpu, named };
  Kind kind = Kind::automatic;
  Backend backend = Backend::cuda;
  /// If unset, the back end's best GPU is taken, or else its first usable device.
  std::optional<int> index;
  /// This process's number among the job's processes on this machine, which take the GPUs in turn.
  int local_rank = 0;

  /// Reads auto, cpu, cuda[:N] or opencl[:N]. Throws InputError for anything else.
  static DeviceRequest parse(std::string_view text);
  std::string text() const;
};

/// The device that `auto` considers: a usable discrete GPU, or else an integrated one.
std::optional<DeviceInfo> best_gpu(const std::vector<DeviceInfo>& devices, int local_rank = 0);

/// A run's device, if it has one. Any thread may use it.
class Accelerator {
 public:
  Accelerator() = default;
  /// Uses this device as though --device had named it or, if not `is_explicit`, `auto` had found
  /// it.
  explicit Accelerator(Device device, bool is_explicit = true)
      : device_(std::move(device)), is_explicit_(is_explicit) {}
  /// Throws InputError if a named device cannot be opened.
  explicit Accelerator(const DeviceRequest& request);

  /// The device stays set after it has failed.
  const std::optional<Device>& device() const { return device_; }
  bool is_explicit() const { return is_explicit_; }

  /// A device that `auto` found is offered only the steps whose trials it has passed here, now or
  /// in an earlier run. One wrong result refuses it for all steps. Call this while the other
  /// threads are idle, since the CPU is timed too.
  void vet(std::span<const KernelTrial> trials);
  /// Whether the step is offered to the device. Work that `needs_device` is, even if it is slower.
  bool takes(const std::string& step, bool needs_device = false) const;

  /// Work that cannot take its input returns false, before it has changed anything.
  using Work = std::function<bool(const Device&)>;
  /// Offers the work to the device. If this returns false, the caller does it on the CPU. After a
  /// DeviceFault other than DeviceFull, the device is offered nothing more.
  bool attempt(const std::string& step, const Work& work, bool needs_device = false);
  /// For each step that was offered, the back end that did all of it, or else "cpu".
  std::map<std::string, std::string> places() const;
  /// The warning device_failed or device_refused, if there is cause for one.
  std::optional<Warning> warning() const;
  /// Where and how the device failed, or why it was refused; empty if neither.
  std::string failure() const;

 private:
  enum class Trouble : uint8_t { none, partial, failed, refused };
  /// Keeps the first of the gravest troubles.
  void record(Trouble trouble, const std::string& text);

  std::optional<Device> device_;
  bool is_explicit_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, TrialOutcome> outcomes_;
  std::map<std::string, std::string> places_;
  std::atomic<Trouble> trouble_ = Trouble::none;
  std::string failure_;
};

/// Accelerator::attempt for the pointer in a step's options, where null means the CPU.
inline bool attempt(Accelerator* accelerator, const std::string& step,
                    const Accelerator::Work& work) {
  return accelerator != nullptr && accelerator->attempt(step, work);
}

}  // namespace harker
