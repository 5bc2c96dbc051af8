#include <fmt/core.h>

#include "harker/device/cuda_api.h"

namespace harker {
namespace {

std::string text_of(CUresult result) {
  const char* text = nullptr;
  cuda().cuGetErrorString(result, &text);
  return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown",
                     static_cast<int>(result));
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

DeviceInfo describe(int index, int driver_version) {
  const CudaApi& cu = cuda();
  CUdevice device = 0;
  check_cuda(cu.cuDeviceGet(&device, index), "listing the devices");
  const auto attribute = [&](CUdevice_attribute what) {
    int value = 0;
    cu.cuDeviceGetAttribute(&value, what, device);
    return value;
  };
  std::array<char, 256> name{};
  cu.cuDeviceGetName(name.data(), name.size() - 1, device);
  DeviceInfo info{.backend = Backend::cuda,
                  .index = index,
                  .name = name.data(),
                  .driver = "CUDA " + version_text(driver_version),
                  .is_gpu = true,
                  .has_double = true,
                  .shares_memory = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 &&
                                   attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING) != 0,
                  .group_size = 128,
                  .subgroup_size = 32,
                  .fft_library = "cuFFT, if it is installed"};
  cu.cuDeviceTotalMem(&info.memory, device);
  const int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const int minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  if (10 * major + minor < HARKER_CUDA_ARCH) {
    info.obstacles.push_back(
        fmt::format("its compute capability is {}.{}, and this build's kernels need {:.1f}", major,
                    minor, HARKER_CUDA_ARCH / 10.0));
  }
  if (driver_version / 10 < CUDA_VERSION / 10) {
    info.obstacles.push_back(
        fmt::format("its driver is for CUDA {}, and this build's kernels need {}",
                    version_text(driver_version), version_text(CUDA_VERSION)));
  }
  if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED) {
    info.obstacles.emplace_back("its compute mode is set to prohibited");
  }
  return info;
}

}  // namespace

void check_cuda(CUresult result, const char* doing) {
  if (result != CUDA_SUCCESS) throw DeviceFault(fmt::format("{} while {}", text_of(result), doing));
}

DeviceSurvey survey_cuda() {
  const CudaApi& cu = cuda();
  if (!cu.library.fault().empty()) {
    return {{}, {"there is no usable NVIDIA driver (" + cu.library.fault() + ")"}};
  }
  DeviceSurvey found;
  try {
    check_cuda(cu.cuInit(0), "starting the NVIDIA driver");
    int count = 0, version = 0;
    check_cuda(cu.cuDriverGetVersion(&version), "asking for the driver's version");
    check_cuda(cu.cuDeviceGetCount(&count), "counting the devices");
    for (int i = 0; i < count; ++i) found.devices.push_back(describe(i, version));
    if (count == 0) found.obstacles.emplace_back("the NVIDIA driver finds no device");
  } catch (const DeviceFault& fault) {
    found.obstacles.emplace_back(fault.what());
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    found.obstacles.push_back(
        fmt::format("CUDA_VISIBLE_DEVICES hides any that '{}' does not name", visible));
  }
  return found;
}

}  // namespace harker
