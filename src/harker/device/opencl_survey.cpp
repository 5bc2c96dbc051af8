#include <fmt/core.h>

#include "harker/device/opencl_api.h"

namespace harker {
namespace {

// The local memory and the work group that the largest kernels need.
constexpr cl_ulong kMinLocalMemory = 16384;
constexpr size_t kMinGroupSize = 64;

std::string text_of(cl_device_id device, cl_device_info what) {
  size_t size = 0;
  opencl().clGetDeviceInfo(device, what, 0, nullptr, &size);
  std::string text(size, '\0');
  opencl().clGetDeviceInfo(device, what, size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

std::vector<std::string> obstacles_of(cl_device_id device) {
  std::vector<std::string> found;
  const auto require = [&](bool holds, const std::string& otherwise) {
    if (!holds) found.push_back(otherwise);
  };
  const auto has = [&](cl_device_info what) { return opencl_property<cl_bool>(device, what) != 0; };
  const std::string language = text_of(device, CL_DEVICE_OPENCL_C_VERSION);
  require(language >= "OpenCL C 1.2", fmt::format("it has '{}', and 1.2 is needed", language));
  require(has(CL_DEVICE_AVAILABLE), "its driver says that it is not available");
  require(has(CL_DEVICE_COMPILER_AVAILABLE), "its driver has no compiler");
  require(has(CL_DEVICE_ENDIAN_LITTLE), "it is big-endian");
  require(text_of(device, CL_DEVICE_PROFILE) == "FULL_PROFILE",
          "it has only the embedded profile, whose arithmetic is too rough");
  require(opencl_property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE) >= kMinLocalMemory,
          "it has under 16 KB of local memory");
  require(opencl_property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= kMinGroupSize,
          "its groups hold fewer than 64 threads");
  return found;
}

}  // namespace

void check_opencl(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
  throw DeviceFault(fmt::format("{} while {} (OpenCL error {})",
                                is_memory ? "out of device memory" : "a failure", doing, status));
}

DeviceInfo describe_opencl(cl_device_id device) {
  const auto type = opencl_property<cl_device_type>(device, CL_DEVICE_TYPE);
  const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  const bool has_large_groups =
      opencl_property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= 256;
  return {
      .backend = Backend::opencl,
      .name = text_of(device, CL_DEVICE_NAME),
      .driver = text_of(device, CL_DRIVER_VERSION),
      .is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0 && !is_cpu,
      .has_double = opencl_property<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .shares_memory = opencl_property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .memory = opencl_property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .group_size = has_large_groups && !is_cpu ? 128 : 64,
      // A CPU runs a group's threads in turn, and so repeats all the work that they have in common.
      .subgroup_size = is_cpu ? 4 : 32,
      .fft_library = has_vkfft() ? "VkFFT" : "",
      .obstacles = obstacles_of(device)};
}

std::vector<OpenClDevice> opencl_devices(std::vector<std::string>& obstacles) {
  const OpenClApi& cl = opencl();
  if (!cl.library.fault().empty()) {
    obstacles.push_back("there is no OpenCL loader (" + cl.library.fault() + ")");
    return {};
  }
  cl_uint count = 0;
  cl.clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count == 0 || cl.clGetPlatformIDs(count, platforms.data(), nullptr) != CL_SUCCESS) {
    obstacles.emplace_back("the OpenCL loader finds no driver (in /etc/OpenCL/vendors)");
    return {};
  }
  std::vector<OpenClDevice> devices;
  for (cl_platform_id platform : platforms) {
    std::array<char, 256> name{};
    cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size() - 1, name.data(), nullptr);
    std::array<cl_device_id, 64> ids{};
    if (cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), &count) !=
        CL_SUCCESS) {
      obstacles.push_back(fmt::format("the driver '{}' finds no device", name.data()));
      continue;
    }
    for (cl_device_id id : std::span(ids).first(std::min<size_t>(count, ids.size()))) {
      DeviceInfo info = describe_opencl(id);
      info.index = static_cast<int>(devices.size());
      info.driver = fmt::format("{} {}", name.data(), info.driver);
      devices.push_back({id, std::move(info)});
    }
  }
  return devices;
}

}  // namespace harker
