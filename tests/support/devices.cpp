#include "support/devices.h"

#include <gtest/gtest.h>

namespace harker::test {

Device reopened(const Device& device) {
  Device other = Device::open(device.info().backend, device.info().index);
  other.override_info(device.info());
  return other;
}

void for_each_device(const std::function<void(const Device&)>& test) {
  bool has_run = false;
  for (const Backend backend : {Backend::cuda, Backend::opencl}) {
    for (const DeviceInfo& info : survey_devices(backend).devices) {
      if (!info.obstacles.empty()) continue;
      SCOPED_TRACE(info.label() + " " + info.name);
      test(Device::open(backend, info.index));
      has_run = true;
      if (info.is_gpu) continue;
      SCOPED_TRACE("as a GPU");
      DeviceInfo like_gpu = info;
      like_gpu.shares_memory = false;
      like_gpu.subgroup_size = 32;
      const Device disguised = Device::open(backend, info.index);
      disguised.override_info(like_gpu);
      test(disguised);
    }
  }
  if (has_run) return;
  ASSERT_EQ(std::getenv("HARKER_NEEDS_DEVICE"), nullptr) << "no device: see 'harker devices'";
  GTEST_SKIP() << "needs a device, such as PoCL's";
}

void for_each_device_without_doubles(const std::function<void(const Device&)>& test) {
  const std::vector<DeviceInfo> devices = survey_devices(Backend::opencl).devices;
  if (devices.empty()) GTEST_SKIP() << "needs an OpenCL device, such as PoCL's";
  for (DeviceInfo info : devices) {
    if (!info.obstacles.empty()) continue;
    const Device device = Device::open(info.backend, info.index);
    info.has_double = false;
    device.override_info(info);
    test(device);
  }
}

size_t launches(const Device& device, const std::string& kernel) {
  return device.usage()[kernel].launches;
}

}  // namespace harker::test
