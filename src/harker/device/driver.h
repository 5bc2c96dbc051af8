// What a back end provides. Only this folder sees it.
#pragma once

#include <memory>
#include <span>

#include "harker/device/device_fft.h"

namespace harker {

class FftPlan {
 public:
  virtual ~FftPlan() = default;
  virtual void run(void* queue, void* memory, bool forward) = 0;
};

/// One opened device. Any thread may call it, and every failure throws DeviceFault. Copies are
/// asynchronous. Handles must be released before their driver.
class Driver {
 public:
  using Handle = std::shared_ptr<void>;

  explicit Driver(DeviceInfo described) : info(std::move(described)) {}
  virtual ~Driver() = default;

  /// As far as the driver tells.
  virtual size_t free_memory() = 0;
  virtual Handle allocate(size_t bytes, Placement placement) = 0;
  /// Maps pinned memory. The host may use the pointer once the queue has reached this call.
  virtual void* map(void* queue, void* memory, size_t bytes) = 0;
  virtual void unmap(void* queue, void* memory, void* host) = 0;

  virtual Handle make_queue(Priority priority) = 0;
  virtual void upload(void* queue, void* memory, const void* host, size_t bytes) = 0;
  virtual void download(void* queue, void* host, void* memory, size_t bytes) = 0;
  virtual void zero(void* queue, void* memory, size_t bytes) = 0;

  virtual Handle record_event(void* queue) = 0;
  virtual bool is_done(void* event) = 0;
  /// Sleeps, and leaves the core to other work.
  virtual void wait(void* event) = 0;
  /// Both events must have completed. NaN if their queue does not profile.
  virtual double seconds_between(void* earlier, void* later) = 0;

  virtual Handle build(const Program& program, bool has_double) = 0;
  virtual Handle kernel_of(void* program, const char* name) = 0;
  virtual void launch(void* queue, void* kernel, Grid grid,
                      std::span<const KernelArgument> arguments) = 0;

  /// Null if the FFT library is absent or cannot do this shape.
  virtual std::unique_ptr<FftPlan> plan_fft(const FftShape& shape, bool is_double) = 0;

  const DeviceInfo info;
};

/// A back end's functions for listing and opening devices.
struct BackendEntry {
  DeviceSurvey (*survey)();
  std::shared_ptr<Driver> (*open)(int index);
  /// Opens the device and context to which a caller's queue belongs.
  std::shared_ptr<Driver> (*adopt)(void* queue);
};

BackendEntry cuda_entry();
BackendEntry opencl_entry();
inline BackendEntry entry_of(Backend backend) {
  return backend == Backend::cuda ? cuda_entry() : opencl_entry();
}

}  // namespace harker
