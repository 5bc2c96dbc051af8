#pragma once

#include <array>
#include <span>
#include <type_traits>
#include <vector>

#include "harker/device/device.h"

namespace harker {

/// A view of device memory. The handle is a CUDA device pointer or a cl_mem.
template <class T>
struct DeviceSpan {
  void* handle = nullptr;
  size_t size = 0;

  DeviceSpan first(size_t count) const { return {handle, count}; }
  size_t size_bytes() const { return size * sizeof(T); }
  // NOLINTNEXTLINE(google-explicit-constructor): as for std::span
  operator DeviceSpan<const T>() const { return {handle, size}; }
};

enum class Priority : uint8_t { normal, high };
enum class Placement : uint8_t { device, pinned };

struct Kernel {
  const Program& program;
  const char* name;
};

/// A one-dimensional launch: work groups (CUDA's blocks), and the threads in each.
struct Grid {
  size_t groups = 1;
  int group_size = 1;
};

struct KernelArgument {
  const void* value;
  size_t size;

  template <class T>
  static KernelArgument of(const DeviceSpan<T>& span) {
    return {static_cast<const void*>(&span.handle), sizeof(void*)};
  }
  template <class T>
  static KernelArgument of(const T& plain) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                  !std::is_same_v<T, bool>);
    return {&plain, sizeof(T)};
  }
};

/// A point in a queue. A default-constructed event counts as complete.
class Event {
 public:
  Event() = default;
  bool is_done() const;
  void wait() const;
  /// Waits for this event. NaN on a caller's OpenCL queue that does not profile.
  double seconds_since(const Event& earlier) const;

 private:
  friend class Queue;
  Event(std::shared_ptr<Device::State> state, std::shared_ptr<void> handle)
      : state_(std::move(state)), handle_(std::move(handle)) {}

  std::shared_ptr<Device::State> state_;
  std::shared_ptr<void> handle_;
};

/// A CUDA stream or an in-order OpenCL command queue. A shared handle, for one thread at a time.
class Queue {
 public:
  explicit Queue(const Device& device, Priority priority = Priority::normal);
  /// Wraps a caller's CUstream or in-order cl_command_queue, which must outlive the Queue.
  static Queue adopt(Backend backend, void* native);

  const Device& device() const { return device_; }
  void* native() const { return handle_.get(); }

  /// Asynchronous. An empty grid launches nothing.
  template <class... Arguments>
  void launch(const Kernel& kernel, Grid grid, const Arguments&... arguments) const {
    const std::array list{KernelArgument::of(arguments)...};
    submit(kernel, grid, list);
  }
  /// Launches at least `count` threads, and passes `count` first, as a uint32_t.
  template <class... Arguments>
  void for_each(const Kernel& kernel, size_t count, const Arguments&... arguments) const {
    const int group_size = device_.info().group_size;
    launch(kernel, {(count + group_size - 1) / group_size, group_size}, checked_count(count),
           arguments...);
  }
  /// The size in bytes must be a multiple of 4.
  template <class T>
  void zero(DeviceSpan<T> memory) const {
    zero_bytes(memory.handle, memory.size_bytes());
  }

  /// upload() and download() wait for the copy. For asynchronous copies, use Staged.
  template <class T>
  void upload(std::span<const std::type_identity_t<T>> host, DeviceSpan<T> memory) const {
    start_upload(memory.handle, host.data(), host.size_bytes());
    finish();
  }
  template <class T>
  void download(DeviceSpan<T> memory, std::remove_const_t<T>* host) const {
    start_download(host, memory.handle, memory.size_bytes());
    finish();
  }
  template <class T>
  std::vector<std::remove_const_t<T>> download(DeviceSpan<T> memory) const {
    std::vector<std::remove_const_t<T>> host(memory.size);
    download(memory, host.data());
    return host;
  }

  Event record_event() const;
  void finish() const { record_event().wait(); }

 private:
  friend class StagedBytes;
  Queue(Device device, std::shared_ptr<void> handle)
      : device_(std::move(device)), handle_(std::move(handle)) {}

  static uint32_t checked_count(size_t count);
  void submit(const Kernel& kernel, Grid grid, std::span<const KernelArgument> arguments) const;
  void zero_bytes(void* memory, size_t bytes) const;
  void start_upload(void* memory, const void* host, size_t bytes) const;
  void start_download(void* host, void* memory, size_t bytes) const;

  Device device_;
  std::shared_ptr<void> handle_;
};

}  // namespace harker
