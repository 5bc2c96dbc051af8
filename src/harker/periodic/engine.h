#pragma once

#include "harker/core/parallel.h"
#include "harker/device/accelerator.h"
#include "harker/device/buffer.h"
#include "harker/periodic/faults.h"
#include "harker/periodic/frames.h"

namespace harker {

class Engine {
 public:
  /// An InputError if a device that is named cannot be had.
  explicit Engine(const Execution& execution);
  explicit Engine(const Device& device);

  /// Whether `work` did the job on the device. If the device fails or cannot take the job, the CPU
  /// is to do it; but where the caller's arrays lie on the device, that is an error.
  bool attempt(bool has_device_arrays, const std::function<bool(const Queue&)>& work);
  /// With the caller's number of threads.
  void on_cpu(const std::function<void()>& work) const { team_.run(work); }

  /// "cpu", "cuda" or "opencl", for the last job.
  const std::string& place() const { return place_; }
  /// Says that the device failed, if it did; otherwise empty.
  std::string warning() const { return accelerator_->warning().value_or(Warning()).message; }

 private:
  std::unique_ptr<Accelerator> accelerator_;
  std::optional<Queue> queue_;
  /// Whether the caller's cl_mem would be of another context.
  bool has_own_context_ = false;
  Priority priority_ = Priority::normal;
  ThreadTeam team_;
  std::string place_ = "cpu";
};

/// A caller's input, on the device: as it is, or else on its way there.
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
