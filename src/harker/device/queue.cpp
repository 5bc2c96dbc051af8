#include "harker/device/queue.h"

#include "harker/device/device_state.h"

namespace harker {

bool Event::is_done() const { return !handle_ || state_->driver->is_done(handle_.get()); }

void Event::wait() const {
  if (handle_) state_->driver->wait(handle_.get());
}

double Event::seconds_since(const Event& earlier) const {
  if (!handle_ || !earlier.handle_) return 0;
  wait();
  return state_->driver->seconds_between(earlier.handle_.get(), handle_.get());
}

Queue::Queue(const Device& device, Priority priority)
    : device_(device),
      handle_(device.state()->owned(device.state()->driver->make_queue(priority))) {}

Queue Queue::adopt(Backend backend, void* native) {
  const Device device(std::make_shared<Device::State>(entry_of(backend).adopt(native)));
  return {device, std::shared_ptr<void>(native, [](void*) {})};
}

Event Queue::record_event() const {
  const auto& state = device_.state();
  return {state, state->owned(state->driver->record_event(native()))};
}

uint32_t Queue::checked_count(size_t count) {
  if (count > INT32_MAX) throw DeviceFault("there are too many items for one launch");
  return static_cast<uint32_t>(count);
}

void Queue::submit(const Kernel& kernel, Grid grid,
                   std::span<const KernelArgument> arguments) const {
  if (checked_count(grid.groups) == 0) return;
  Device::State& state = *device_.state();
  void* built = state.kernel(kernel);
  state.record(kernel.name, native(),
               [&] { state.driver->launch(native(), built, grid, arguments); });
}

void Queue::zero_bytes(void* memory, size_t bytes) const {
  device_.state()->check_alive();
  if (bytes > 0) device_.state()->driver->zero(native(), memory, bytes);
}

void Queue::start_upload(void* memory, const void* host, size_t bytes) const {
  device_.state()->check_alive();
  if (bytes > 0) device_.state()->driver->upload(native(), memory, host, bytes);
}

void Queue::start_download(void* host, void* memory, size_t bytes) const {
  device_.state()->check_alive();
  if (bytes > 0) device_.state()->driver->download(native(), host, memory, bytes);
}

}  // namespace harker
