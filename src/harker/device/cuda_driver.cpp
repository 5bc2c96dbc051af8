#include <fmt/core.h>

#include "harker/device/cuda_api.h"

namespace harker {
namespace {

void check_cuda(CUresult result, const char* doing) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  cuda().cuGetErrorString(result, &text);
  const std::string message =
      fmt::format("{} (CUDA error {}) while {}", text != nullptr ? text : "unknown",
                  static_cast<int>(result), doing);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw DeviceFull(message);
  throw DeviceFault(message);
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

CUstream as_stream(void* queue) { return static_cast<CUstream>(queue); }
CUevent as_event(void* event) { return static_cast<CUevent>(event); }
CUdeviceptr as_address(void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

class CudaDriver : public Driver {
 public:
  CudaDriver(DeviceInfo described, std::shared_ptr<CUctx_st> context)
      : Driver(std::move(described)), context_(std::move(context)) {}

  size_t free_memory() override {
    size_t free = 0, total = 0;
    call("asking for its memory", cu_.cuMemGetInfo, &free, &total);
    return free;
  }
  Handle allocate(size_t bytes, Placement placement) override {
    if (placement == Placement::pinned) {
      void* host = nullptr;
      call("pinning memory", cu_.cuMemHostAlloc, &host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
      return owning(host, cu_.cuMemFreeHost);
    }
    CUdeviceptr address = 0;
    call("allocating", cu_.cuMemAlloc, &address, bytes);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's runtime gives the same address as a pointer
    return owning(reinterpret_cast<void*>(address),
                  [](void* memory) { cuda().cuMemFree(as_address(memory)); });
  }
  // With unified addressing, pinned memory has one address for host and device.
  void* map(void*, void* memory, size_t) override { return memory; }
  void unmap(void*, void*, void*) override {}

  Handle make_queue(Priority priority) override {
    int lowest = 0, highest = 0;
    call("making a stream", cu_.cuCtxGetStreamPriorityRange, &lowest, &highest);
    // The stream waits for the default one, in which the caller may be filling arrays.
    CUstream stream = nullptr;
    call("making a stream", cu_.cuStreamCreateWithPriority, &stream, CU_STREAM_DEFAULT,
         priority == Priority::high ? highest : lowest);
    return owning(stream, cu_.cuStreamDestroy);
  }
  void upload(void* queue, void* memory, const void* host, size_t bytes) override {
    call("uploading", cu_.cuMemcpyHtoDAsync, as_address(memory), host, bytes, as_stream(queue));
  }
  void download(void* queue, void* host, void* memory, size_t bytes) override {
    call("downloading", cu_.cuMemcpyDtoHAsync, host, as_address(memory), bytes, as_stream(queue));
  }
  void zero(void* queue, void* memory, size_t bytes) override {
    call("clearing memory", cu_.cuMemsetD32Async, as_address(memory), 0, bytes / 4,
         as_stream(queue));
  }

  Handle record_event(void* queue) override {
    CUevent event = nullptr;
    call("marking", cu_.cuEventCreate, &event, CU_EVENT_BLOCKING_SYNC);
    Handle handle = owning(event, cu_.cuEventDestroy);
    call("marking", cu_.cuEventRecord, event, as_stream(queue));
    return handle;
  }
  bool is_done(void* event) override {
    const CurrentContext current(context_.get());
    const CUresult result = cu_.cuEventQuery(as_event(event));
    if (result != CUDA_ERROR_NOT_READY) check_cuda(result, "running");
    return result == CUDA_SUCCESS;
  }
  void wait(void* event) override { call("running", cu_.cuEventSynchronize, as_event(event)); }
  double seconds_between(void* earlier, void* later) override {
    float milliseconds = 0;
    call("timing", cu_.cuEventElapsedTime, &milliseconds, as_event(earlier), as_event(later));
    return milliseconds / 1e3;
  }

  Handle build(const Program& program, bool /*has_double*/) override {
    CUmodule loaded = nullptr;
    call("loading kernels", cu_.cuModuleLoadData, &loaded, program.ptx);
    return owning(loaded, cu_.cuModuleUnload);
  }
  Handle kernel_of(void* program, const char* name) override {
    CUfunction function = nullptr;
    call("finding a kernel", cu_.cuModuleGetFunction, &function, static_cast<CUmodule>(program),
         name);
    return {function, [](void*) {}};
  }
  void launch(void* queue, void* kernel, Grid grid,
              std::span<const KernelArgument> arguments) override {
    std::vector<void*> values;
    values.reserve(arguments.size());
    for (const KernelArgument& one : arguments) values.push_back(const_cast<void*>(one.value));
    call("launching a kernel", cu_.cuLaunchKernel, static_cast<CUfunction>(kernel), grid.groups, 1,
         1, grid.group_size, 1, 1, 0, as_stream(queue), values.data(), nullptr);
  }

  std::unique_ptr<FftPlan> plan_fft(const FftShape& shape, bool is_double) override {
    return plan_cufft(context_.get(), shape, is_double);
  }

 private:
  template <class... Parameters>
  void call(const char* doing, CUresult (*function)(Parameters...),
            std::type_identity_t<Parameters>... arguments) const {
    const CurrentContext current(context_.get());
    check_cuda(function(arguments...), doing);
  }
  template <class Object, class Release>
  Handle owning(Object* object, Release release) const {
    return {object, [context = context_, release](Object* made) {
              const CurrentContext current(context.get());
              release(made);
            }};
  }

  const CudaApi& cu_ = cuda();
  std::shared_ptr<CUctx_st> context_;
};

// Opens the primary context, which is the one that callers of the CUDA runtime API use.
std::shared_ptr<Driver> open_cuda(int index) {
  DeviceInfo info = survey_cuda().devices.at(index);
  CUdevice device = 0;
  CUcontext context = nullptr;
  check_cuda(cuda().cuDeviceGet(&device, index), "opening it");
  check_cuda(cuda().cuDevicePrimaryCtxRetain(&context, device), "opening it");
  return std::make_shared<CudaDriver>(std::move(info),
                                      std::shared_ptr<CUctx_st>(context, [device](CUcontext) {
                                        cuda().cuDevicePrimaryCtxRelease(device);
                                      }));
}

std::shared_ptr<Driver> adopt_cuda(void* queue) {
  const DeviceSurvey survey = survey_cuda();
  if (survey.devices.empty()) throw DeviceFault(survey.obstacles.front());
  CUcontext context = nullptr;
  check_cuda(cuda().cuStreamGetCtx(as_stream(queue), &context), "reading the caller's stream");
  const CurrentContext current(context);
  CUdevice device = 0;
  check_cuda(cuda().cuCtxGetDevice(&device), "reading the caller's stream");
  const DeviceInfo& info = survey.devices.at(device);
  if (!info.obstacles.empty()) throw DeviceFault(info.name + ": " + info.obstacles.front());
  return std::make_shared<CudaDriver>(info, std::shared_ptr<CUctx_st>(context, [](CUcontext) {}));
}

}  // namespace

BackendEntry cuda_entry() { return {survey_cuda, open_cuda, adopt_cuda}; }

}  // namespace harker
