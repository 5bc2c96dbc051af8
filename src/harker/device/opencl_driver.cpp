#include <fmt/core.h>

#include <limits>
#include <mutex>
#include <thread>

#include "harker/core/memory.h"
#include "harker/core/progress.h"
#include "harker/device/lower_doubles.h"
#include "harker/device/opencl_api.h"

namespace harker {
namespace {

// The local memory and the work group that the largest kernels need.
constexpr cl_ulong kMinLocalMemory = 16384;
constexpr size_t kMinGroupSize = 64;

void check_opencl(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
  const std::string where = fmt::format("while {} (OpenCL error {})", doing, status);
  if (is_memory) throw DeviceFull("out of device memory " + where);
  throw DeviceFault("a failure " + where);
}

template <class T>
T opencl_property(cl_device_id device, cl_device_info what) {
  T value{};
  opencl().clGetDeviceInfo(device, what, sizeof(T), static_cast<void*>(&value), nullptr);
  return value;
}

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

// The devices of all platforms, in the loader's order. Their ids are appended to `all_ids`.
DeviceSurvey list_opencl(std::vector<cl_device_id>& all_ids) {
  // PoCL shows a second thread its devices while the first is still setting them up.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const OpenClApi& cl = opencl();
  if (!cl.library.fault().empty()) {
    return {{}, {"there is no OpenCL loader (" + cl.library.fault() + ")"}};
  }
  cl_uint count = 0;
  cl.clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count == 0 || cl.clGetPlatformIDs(count, platforms.data(), nullptr) != CL_SUCCESS) {
    return {{}, {"the OpenCL loader finds no driver (in /etc/OpenCL/vendors)"}};
  }
  DeviceSurvey found;
  for (cl_platform_id platform : platforms) {
    std::array<char, 256> name{};
    cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size() - 1, name.data(), nullptr);
    std::array<cl_device_id, 64> ids{};
    if (cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), &count) !=
        CL_SUCCESS) {
      found.obstacles.push_back(fmt::format("the driver '{}' finds no device", name.data()));
      continue;
    }
    for (cl_device_id id : std::span(ids).first(std::min<size_t>(count, ids.size()))) {
      DeviceInfo info = describe_opencl(id);
      info.index = static_cast<int>(found.devices.size());
      info.driver = fmt::format("{} {}", name.data(), info.driver);
      found.devices.push_back(std::move(info));
      all_ids.push_back(id);
    }
  }
  return found;
}

// Calls a clCreate function, whose last parameter returns the status, and owns the new object.
template <class Release, class Create, class... Arguments>
Driver::Handle created(const char* doing, Release release, Create create, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* made = create(arguments..., &status);
  check_opencl(status, doing);
  return {made, release};
}

cl_command_queue as_queue(void* queue) { return static_cast<cl_command_queue>(queue); }
cl_mem as_memory(void* memory) { return static_cast<cl_mem>(memory); }

class OpenClDriver : public Driver {
 public:
  OpenClDriver(DeviceInfo described, cl_device_id id, Handle context)
      : Driver(std::move(described)), id_(id), context_(std::move(context)) {}

  // OpenCL 1.2 has no such query, but AMD's drivers add one (cl_amd_device_attribute_query).
  size_t free_memory() override {
    constexpr cl_device_info kFreeKilobytes = 0x4039;
    if (info.shares_memory) return available_memory();
    if (text_of(id_, CL_DEVICE_EXTENSIONS).find("cl_amd_device_attribute_query") ==
        std::string::npos) {
      return info.memory;
    }
    const size_t kilobytes = opencl_property<std::array<size_t, 2>>(id_, kFreeKilobytes)[0];
    return kilobytes > 0 ? kilobytes * 1024 : info.memory;
  }
  Handle allocate(size_t bytes, Placement placement) override {
    const cl_mem_flags flags =
        CL_MEM_READ_WRITE | (placement == Placement::pinned ? CL_MEM_ALLOC_HOST_PTR : 0);
    return created("allocating", cl_.clReleaseMemObject, cl_.clCreateBuffer, context(), flags,
                   bytes, nullptr);
  }
  void* map(void* queue, void* memory, size_t bytes) override {
    cl_int status = CL_SUCCESS;
    void* host =
        cl_.clEnqueueMapBuffer(as_queue(queue), as_memory(memory), CL_FALSE,
                               CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, &status);
    check_opencl(status, "mapping memory");
    return host;
  }
  void unmap(void* queue, void* memory, void* host) override {
    check_opencl(
        cl_.clEnqueueUnmapMemObject(as_queue(queue), as_memory(memory), host, 0, nullptr, nullptr),
        "unmapping memory");
  }

  // OpenCL 1.2 has no priorities.
  Handle make_queue(Priority) override {
    const auto release = [](cl_command_queue queue) {
      opencl().clFinish(queue);
      opencl().clReleaseCommandQueue(queue);
    };
    return created("making a queue", release, cl_.clCreateCommandQueue, context(), id_,
                   CL_QUEUE_PROFILING_ENABLE);
  }
  void upload(void* queue, void* memory, const void* host, size_t bytes) override {
    check_opencl(cl_.clEnqueueWriteBuffer(as_queue(queue), as_memory(memory), CL_FALSE, 0, bytes,
                                          host, 0, nullptr, nullptr),
                 "uploading");
  }
  void download(void* queue, void* host, void* memory, size_t bytes) override {
    check_opencl(cl_.clEnqueueReadBuffer(as_queue(queue), as_memory(memory), CL_FALSE, 0, bytes,
                                         host, 0, nullptr, nullptr),
                 "downloading");
  }
  void zero(void* queue, void* memory, size_t bytes) override {
    const cl_uint word = 0;
    check_opencl(cl_.clEnqueueFillBuffer(as_queue(queue), as_memory(memory), &word, sizeof(word), 0,
                                         bytes, 0, nullptr, nullptr),
                 "clearing memory");
  }

  Handle record_event(void* queue) override {
    cl_event event = nullptr;
    check_opencl(cl_.clEnqueueMarkerWithWaitList(as_queue(queue), 0, nullptr, &event), "marking");
    Handle handle(event, cl_.clReleaseEvent);
    // OpenCL need not start queued work until the queue is flushed.
    check_opencl(cl_.clFlush(as_queue(queue)), "starting work");
    return handle;
  }
  bool is_done(void* event) override {
    cl_int state = CL_COMPLETE;
    check_opencl(cl_.clGetEventInfo(static_cast<cl_event>(event), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                    sizeof(state), &state, nullptr),
                 "polling");
    if (state < 0) check_opencl(state, "running");
    return state == CL_COMPLETE;
  }
  // NVIDIA's clWaitForEvents spins. Naps of a 16th of the time so far delay the result as little.
  void wait(void* event) override {
    for (const Stopwatch waited; !is_done(event);) {
      std::this_thread::sleep_for(std::chrono::duration<double>(waited.seconds() / 16));
    }
  }
  double seconds_between(void* earlier, void* later) override {
    const auto read = [&](void* event, cl_ulong& time) {
      return cl_.clGetEventProfilingInfo(static_cast<cl_event>(event), CL_PROFILING_COMMAND_END,
                                         sizeof(time), &time, nullptr) == CL_SUCCESS;
    };
    cl_ulong from = 0, to = 0;
    return read(earlier, from) && read(later, to)
               ? 1e-9 * static_cast<double>(to - std::min(from, to))
               : std::numeric_limits<double>::quiet_NaN();
  }

  Handle build(const Program& program, bool has_double) override {
    const std::string lowered = has_double ? "" : lower_doubles(program.preprocessed_source);
    const char* source = lowered.empty() ? program.opencl_source : lowered.c_str();
    Handle built = created("loading kernels", cl_.clReleaseProgram, cl_.clCreateProgramWithSource,
                           context(), 1, &source, nullptr);
    std::string options = "-cl-std=CL1.2 -w";
    if ((opencl_property<cl_device_fp_config>(id_, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
      options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    auto* const raw = static_cast<cl_program>(built.get());
    if (cl_.clBuildProgram(raw, 1, &id_, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
      throw DeviceFault(
          fmt::format("its compiler refuses the {} kernels: {}", program.name, build_log(raw)));
    }
    return built;
  }
  Handle kernel_of(void* program, const char* name) override {
    return created("finding a kernel", cl_.clReleaseKernel, cl_.clCreateKernel,
                   static_cast<cl_program>(program), name);
  }
  void launch(void* queue, void* kernel, Grid grid,
              std::span<const KernelArgument> arguments) override {
    auto* const raw = static_cast<cl_kernel>(kernel);
    // Arguments are state of the cl_kernel, which all queues share.
    const std::scoped_lock lock(launch_mutex_);
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      check_opencl(cl_.clSetKernelArg(raw, i, arguments[i].size, arguments[i].value),
                   "passing an argument");
    }
    const size_t local = grid.group_size;
    const size_t global = grid.groups * local;
    // PoCL 3.1 can abort when launches of one kernel with different sizes overlap. One kernel fills
    // a CPU anyway, so there each launch waits for the one before, whatever its queue.
    auto* const before = static_cast<cl_event>(last_launch_.get());
    cl_event launched = nullptr;
    check_opencl(cl_.clEnqueueNDRangeKernel(
                     as_queue(queue), raw, 1, nullptr, &global, &local, before != nullptr ? 1 : 0,
                     before != nullptr ? &before : nullptr, info.is_gpu ? nullptr : &launched),
                 "launching a kernel");
    if (info.is_gpu) return;
    last_launch_ = Handle(launched, cl_.clReleaseEvent);
    check_opencl(cl_.clFlush(as_queue(queue)), "starting work");
  }

  std::unique_ptr<FftPlan> plan_fft(const FftShape& shape, bool is_double) override {
    return plan_vkfft(context(), id_, shape, is_double);
  }

 private:
  cl_context context() const { return static_cast<cl_context>(context_.get()); }

  std::string build_log(cl_program program) const {
    size_t size = 0;
    cl_.clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size, '\0');
    cl_.clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    return log.substr(0, std::min<size_t>(log.find('\0'), 600));
  }

  const OpenClApi& cl_ = opencl();
  cl_device_id id_;
  Handle context_;
  std::mutex launch_mutex_;
  Handle last_launch_;
};

DeviceSurvey survey_opencl() {
  std::vector<cl_device_id> ids;
  return list_opencl(ids);
}

std::shared_ptr<Driver> open_opencl(int index) {
  std::vector<cl_device_id> ids;
  DeviceInfo info = list_opencl(ids).devices.at(index);
  Driver::Handle context =
      created("opening it", opencl().clReleaseContext, opencl().clCreateContext, nullptr, 1,
              &ids[index], nullptr, nullptr);
  return std::make_shared<OpenClDriver>(std::move(info), ids[index], std::move(context));
}

std::shared_ptr<Driver> adopt_opencl(void* queue) {
  const OpenClApi& cl = opencl();
  if (!cl.library.fault().empty()) throw DeviceFault(cl.library.fault());
  const auto read = [&]<class T>(cl_command_queue_info what, T& value) {
    check_opencl(cl.clGetCommandQueueInfo(as_queue(queue), what, sizeof(T),
                                          static_cast<void*>(&value), nullptr),
                 "reading the caller's queue");
  };
  cl_context context = nullptr;
  cl_device_id id = nullptr;
  cl_command_queue_properties properties = 0;
  read(CL_QUEUE_CONTEXT, context);
  read(CL_QUEUE_DEVICE, id);
  read(CL_QUEUE_PROPERTIES, properties);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    throw DeviceFault("the caller's queue runs out of order");
  }
  cl.clRetainContext(context);
  return std::make_shared<OpenClDriver>(describe_opencl(id), id,
                                        Driver::Handle(context, cl.clReleaseContext));
}

}  // namespace

BackendEntry opencl_entry() { return {survey_opencl, open_opencl, adopt_opencl}; }

}  // namespace harker
