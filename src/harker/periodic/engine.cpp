#include "harker/periodic/engine.h"

#include <fmt/core.h>

namespace harker {

Engine::Engine(const Execution& execution)
    : priority_(execution.high_priority ? Priority::high : Priority::normal),
      team_(execution.threads) {
  DeviceRequest request;
  try {
    request = DeviceRequest::parse(execution.device);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the device '{}' {}", execution.device, error.what()));
  }
  if (!execution.stream) {
    accelerator_ = std::make_unique<Accelerator>(request);
    const std::optional<Device>& device = accelerator_->device();
    has_own_context_ = device && device->info().backend == Backend::opencl;
    return;
  }
  if (request.kind != DeviceRequest::Kind::named) {
    throw InputError("with a stream of the caller's, the device must be cuda or opencl");
  }
  try {
    accelerator_ = std::make_unique<Accelerator>(
        queue_.emplace(Queue::adopt(request.backend, *execution.stream)).device());
  } catch (const DeviceFault& fault) {
    throw InputError(std::string("the stream cannot be used: ") + fault.what());
  }
}

Engine::Engine(const Device& device)
    : accelerator_(std::make_unique<Accelerator>(device)), team_(0) {}

Engine::Engine(Accelerator* accelerator)
    : accelerator_(accelerator != nullptr
                       ? std::shared_ptr<Accelerator>(accelerator, [](Accelerator*) {})
                       : std::make_shared<Accelerator>()),
      team_(0) {}

bool Engine::attempt(const KernelTrial& trial, bool has_device_arrays,
                     const std::function<bool(const Queue&)>& work) {
  if (has_device_arrays && has_own_context_) {
    throw InputError("arrays in OpenCL's memory need the caller's queue as the stream");
  }
  if (device() && !accelerator_->is_explicit()) team_.run([&] { accelerator_->vet({&trial, 1}); });
  const auto in_queue = [&](const Device& device) {
    last_backend_ = name_of(device.info().backend);
    return work(queue_ ? *queue_ : queue_.emplace(device, priority_));
  };
  if (accelerator_->attempt(trial.step, in_queue, has_device_arrays)) return true;
  last_backend_ = "cpu";
  if (!has_device_arrays) return false;
  if (const std::string failure = accelerator_->failure(); !failure.empty()) {
    throw DeviceFault(failure);
  }
  throw InputError("there are arrays in device memory, but no device");
}

}  // namespace harker
