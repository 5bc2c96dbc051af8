// The bookkeeping that all back ends share. Only this folder sees it.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "harker/device/driver.h"

namespace harker {

struct Device::State : std::enable_shared_from_this<State> {
  explicit State(std::shared_ptr<Driver> opened) : driver(std::move(opened)), info(driver->info) {}

  /// Wraps a driver's handle, so that it keeps the device open and releases `bytes` from the total.
  Driver::Handle owned(Driver::Handle handle, size_t bytes = 0);
  Driver::Handle allocate(size_t bytes, Placement placement);
  void* kernel(const Kernel& which);
  /// Implements fail_after. It is called before each launch and copy.
  void check_alive();
  /// Counts what `launch` queues, and times it if timing is on.
  void record(const char* name, void* queue, const std::function<void()>& launch);
  std::map<std::string, KernelUsage> usage();
  size_t memory_used() const { return memory_used_; }

  std::shared_ptr<Driver> driver;
  DeviceInfo info;
  std::atomic<bool> is_timing = false;
  std::atomic<size_t> memory_limit = SIZE_MAX;
  std::atomic<int64_t> operations_left = INT64_MAX, operations_to_shortage = -1;
  std::string disabled_kernel;

 private:
  struct Timer {
    KernelUsage* usage;
    Driver::Handle start, stop;
  };
  struct Built {
    Driver::Handle program;
    std::map<std::string, Driver::Handle> kernels;
  };
  void read_timers(size_t keep);

  std::atomic<size_t> memory_used_ = 0;
  std::mutex build_mutex_, usage_mutex_;
  std::map<const Program*, Built> built_;
  std::map<std::string, KernelUsage> usage_;
  std::deque<Timer> timers_;
};

}  // namespace harker
