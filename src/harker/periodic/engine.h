#pragma once

#include "harker/core/parallel.h"
#include "harker/device/accelerator.h"
#include "harker/device/buffer.h"
#include "harker/periodic/faults.h"
#include "harker/periodic/frames.h"

namespace harker {

/// An opened Execution: the device, queue and CPU threads of a neighbour search or PME.
class Engine {
 public:
  /// Throws InputError if the requested device cannot be opened.
  explicit Engine(const Execution& execution);
  explicit Engine(const Device& device);
  /// Works through an accelerator that outlives it, or on the CPU if that is null.
  explicit Engine(Accelerator* accelerator);

  /// Offers `work`, of the trial's step, to the device. If this returns false, the caller does the
  /// job on the CPU. With arrays in device memory there is no such fallback, and it throws instead.
  bool attempt(const KernelTrial& trial, bool has_device_arrays,
               const std::function<bool(const Queue&)>& work);
  void on_cpu(const std::function<void()>& work) const { team_.run(work); }

  const std::optional<Device>& device() const { return accelerator_->device(); }
  /// Where the last job ran: "cpu", "cuda" or "opencl".
  const std::string& last_backend() const { return last_backend_; }
  /// Says how the device failed; empty if it has not.
  std::string warning() const { return accelerator_->warning().value_or(Warning()).message; }

 private:
  std::shared_ptr<Accelerator> accelerator_;
  std::optional<Queue> queue_;
  /// True if the OpenCL context is ours, in which the caller's cl_mem would be invalid.
  bool has_own_context_ = false;
  Priority priority_ = Priority::normal;
  ThreadTeam team_;
  std::string last_backend_ = "cpu";
};

/// A caller's array as kernels see it: used in place if it is on the device, and else uploaded.
template <class T>
class DeviceInput {
 public:
  explicit DeviceInput(const Queue& queue) : staged_(queue) {}
  DeviceSpan<const T> take(const Array<const T>& array) {
    if (array.is_on_device) return {const_cast<T*>(array.data), array.size};
    return array.size == 0 ? DeviceSpan<T>() : staged_.send({array.data, array.size});
  }

 private:
  Staged<T> staged_;
};

}  // namespace harker
