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

struct DeviceInfo {
  Backend backend = Backend::opencl;
  int index = 0;
  std::string name, driver;
  bool is_gpu = false, has_double = false, shares_memory = false;
  size_t memory = 0;
  /// The threads in a group: for work that tiles well, and for a small team that shares one item.
  int group_size = 1, team_size = 1;
  /// Empty if transforms fall to the host.
  std::string fft_library;
  /// Every reason why it cannot be used.
  std::vector<std::string> obstacles;

  /// As --device takes it.
  std::string label() const {
    return std::string(name_of(backend)).append(":").append(std::to_string(index));
  }
};

struct DeviceSurvey {
  std::vector<DeviceInfo> devices;
  /// Why there are none, or why some may be missing.
  std::vector<std::string> obstacles;
};

DeviceSurvey survey_devices(Backend backend);

/// A source file of kernels, as the build embeds it (cmake/Kernels.cmake).
struct Program {
  const char* name;
  const char* opencl_source;
  /// Empty in a build without the CUDA toolkit.
  const char* ptx;
  bool needs_double;
};

struct KernelUsage {
  size_t launches = 0;
  /// Zero unless timing is on.
  double seconds = 0;
};

/// A shared handle, which any thread may use. Each program is built once, when first launched.
class Device {
 public:
  /// A DeviceFault with the reasons if it cannot be had.
  static Device open(Backend backend, int index);

  const DeviceInfo& info() const;
  bool can_run(const Program& program) const { return info().has_double || !program.needs_double; }

  /// Times each launch from now on, at the cost of two events.
  void start_timing() const;
  /// By kernel name, with "fft" for the transforms. Waits for the launches that are being timed.
  std::map<std::string, KernelUsage> usage() const;

  /// Allocations that would pass this total fail.
  void limit_memory(size_t bytes) const;
  /// For tests, before any use: tile sizes, shared memory and double precision as another has them.
  void describe_as(const DeviceInfo& other) const;
  /// For tests: after this many more launches and copies, every one fails.
  void fail_after(int64_t operations) const;

  struct State;
  explicit Device(std::shared_ptr<State> state) : state_(std::move(state)) {}
  const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace harker
