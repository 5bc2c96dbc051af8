#include <fmt/ranges.h>

#include "harker/device/device_state.h"

namespace harker {

DeviceSurvey survey_devices(Backend backend) { return entry_of(backend).survey(); }

Device Device::open(Backend backend, int index) {
  const DeviceSurvey survey = survey_devices(backend);
  if (survey.devices.empty()) {
    throw DeviceFault(fmt::format("{}", fmt::join(survey.obstacles, "; ")));
  }
  if (index < 0 || index >= std::ssize(survey.devices)) {
    throw DeviceFault(fmt::format("the last device is {}", survey.devices.back().label()));
  }
  if (const DeviceInfo& found = survey.devices[index]; !found.obstacles.empty()) {
    throw DeviceFault(fmt::format("{}: {}", found.name, fmt::join(found.obstacles, "; ")));
  }
  return Device(std::make_shared<State>(entry_of(backend).open(index)));
}

const DeviceInfo& Device::info() const { return state_->info; }
size_t Device::memory_budget() const {
  return std::min(info().memory, state_->driver->free_memory() + state_->memory_used());
}
void Device::disable_kernel(const std::string& name) const { state_->disabled_kernel = name; }
void Device::override_info(const DeviceInfo& other) const { state_->info = other; }
void Device::start_timing() const { state_->is_timing = true; }
std::map<std::string, KernelUsage> Device::usage() const { return state_->usage(); }
void Device::limit_memory(size_t bytes) const { state_->memory_limit = bytes; }
void Device::fail_after(int64_t operations) const { state_->operations_left = operations; }
void Device::run_short_after(int64_t operations) const {
  state_->operations_to_shortage = operations;
}

Driver::Handle Device::State::owned(Driver::Handle handle, size_t bytes) {
  void* raw = handle.get();
  return {raw, [self = shared_from_this(), inner = std::move(handle), bytes](void*) mutable {
            inner.reset();
            self->memory_used_ -= bytes;
          }};
}

Driver::Handle Device::State::allocate(size_t bytes, Placement placement) {
  const size_t used = memory_used_ += bytes;
  try {
    if (used > memory_limit) throw DeviceFull("out of device memory");
    return owned(driver->allocate(bytes, placement), bytes);
  } catch (const DeviceFull& fault) {
    memory_used_ -= bytes;
    throw DeviceFull(fmt::format("{}, when {:.3g} MB were wanted", fault.what(),
                                 static_cast<double>(bytes) / 1e6));
  }
}

void* Device::State::kernel(const Kernel& which) {
  const std::scoped_lock lock(build_mutex_);
  Built& built = built_[&which.program];
  if (!built.program) built.program = driver->build(which.program, info.has_double);
  Driver::Handle& handle = built.kernels[which.name];
  if (!handle) handle = driver->kernel_of(built.program.get(), which.name);
  return handle.get();
}

void Device::State::check_alive() {
  if (operations_left-- <= 0) throw DeviceFault("the device was made to fail");
  if (operations_to_shortage-- == 0) throw DeviceFull("the device was made to run short");
}

void Device::State::record(const char* name, void* queue, const std::function<void()>& launch) {
  check_alive();
  Driver::Handle start = is_timing ? driver->record_event(queue) : nullptr;
  if (name != disabled_kernel) launch();
  Driver::Handle stop = start ? driver->record_event(queue) : nullptr;
  const std::scoped_lock lock(usage_mutex_);
  KernelUsage& entry = usage_[name];
  ++entry.launches;
  if (stop) timers_.push_back({&entry, std::move(start), std::move(stop)});
  constexpr size_t kMaxPendingTimers = 1024;
  read_timers(kMaxPendingTimers);
}

void Device::State::read_timers(size_t keep) {
  while (timers_.size() > keep) {
    const Timer timer = std::move(timers_.front());
    timers_.pop_front();
    driver->wait(timer.stop.get());
    timer.usage->seconds += driver->seconds_between(timer.start.get(), timer.stop.get());
  }
}

std::map<std::string, KernelUsage> Device::State::usage() {
  const std::scoped_lock lock(usage_mutex_);
  read_timers(0);
  return usage_;
}

}  // namespace harker
