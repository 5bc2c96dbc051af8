// A GPU, or anything else that CUDA or OpenCL drives. docs/devices.md has the rules.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harker/core/error.h"

namespace harker {

enum class Backend : uint8_t { cuda, opencl };
inline const char* name_of(Backend backend) { return backend == Backend::cuda ? "cuda" : "opencl"; }

/// An allocation failed. The device is sound, and may do less at a time.
class DeviceFull : public DeviceFault {
 public:
  using DeviceFault::DeviceFault;
};

struct DeviceInfo {
  Backend backend = Backend::opencl;
  int index = 0;
  std::string name, driver;
  bool is_gpu = false, has_double = false, shares_memory = false;
  size_t memory = 0;
  /// The threads in an ordinary work group, and in a warp-sized one that cooperates on one item.
  int group_size = 1, subgroup_size = 1;
  /// Empty if FFTs fall back to the host.
  std::string fft_library;
  /// Every reason why the device cannot be used; empty if it can.
  std::vector<std::string> obstacles;

  /// The device as --device names it, such as "cuda:1".
  std::string label() const {
    return std::string(name_of(backend)).append(":").append(std::to_string(index));
  }
};

struct DeviceSurvey {
  std::vector<DeviceInfo> devices;
  /// Why no device was found, or why some may be missing.
  std::vector<std::string> obstacles;
};

DeviceSurvey survey_devices(Backend backend);

/// A source file of kernels, as the build embeds it (cmake/Kernels.cmake).
struct Program {
  const char* name;
  const char* opencl_source;
  /// Empty in a build without the CUDA toolkit.
  const char* ptx;
  /// The input of lower_doubles(), for a device without doubles. Empty if the program has none.
  const char* preprocessed_source;
};

struct KernelUsage {
  size_t launches = 0;
  /// Zero unless timing is on.
  double seconds = 0;
};

/// A shared handle, which any thread may use. A program is compiled once, at its first launch.
class Device {
 public:
  /// Throws DeviceFault, with the reasons, if the device cannot be used.
  static Device open(Backend backend, int index);

  const DeviceInfo& info() const;
  /// The bytes that other programs leave to this one now, with those that it holds already.
  size_t memory_budget() const;

  /// Times every later launch, at the cost of two events each.
  void start_timing() const;
  /// Launches and times by kernel name, with "fft" for the FFTs. Waits for timed launches.
  std::map<std::string, KernelUsage> usage() const;

  /// Makes any allocation fail that would take the total past `bytes`.
  void limit_memory(size_t bytes) const;
  /// For tests, before any use: imitates another device's group sizes, memory and precision.
  void override_info(const DeviceInfo& other) const;
  /// For tests: lets this many more launches and copies succeed, and fails all later ones.
  void fail_after(int64_t operations) const;
  /// For tests: the launch or copy after this many finds no memory, as where a driver allocates
  /// late.
  void run_short_after(int64_t operations) const;
  /// For tests, before any use: this kernel does nothing, and no fault is reported.
  void disable_kernel(const std::string& name) const;

  struct State;
  explicit Device(std::shared_ptr<State> state) : state_(std::move(state)) {}
  const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace harker
