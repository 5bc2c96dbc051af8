#pragma once

#include <functional>
#include <string>

#include "harker/device/device.h"
#include "support/files.h"

namespace harker::test {

/// Calls the test with each usable device, newly opened. A CPU device comes a second time, with a
/// GPU's group sizes and copies. With no device the test is skipped, or fails if
/// $HARKER_NEEDS_DEVICE is set.
void for_each_device(const std::function<void(const Device&)>& test);

/// Calls the test with each OpenCL device, as though it had no double precision.
void for_each_device_without_doubles(const std::function<void(const Device&)>& test);

/// Keeps the outcomes of trials out of the user's own cache, for as long as it lives.
class OwnCache : public TempFolder {
 public:
  OwnCache() { setenv("XDG_CACHE_HOME", path().c_str(), 1); }
  ~OwnCache() { unsetenv("XDG_CACHE_HOME"); }
};

/// A second handle to the device, with its own launch counts, memory limit and faults.
Device reopened(const Device& device);

size_t launches(const Device& device, const std::string& kernel);

}  // namespace harker::test
