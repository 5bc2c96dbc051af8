#include "harker/device/opencl_api.h"

#ifdef HARKER_HAS_VKFFT

#include <mutex>

// VkFFT is a header that calls OpenCL by name, and the loader is not linked.
#define clBuildProgram harker::opencl().clBuildProgram
#define clCreateBuffer harker::opencl().clCreateBuffer
#define clCreateCommandQueue harker::opencl().clCreateCommandQueue
#define clCreateKernel harker::opencl().clCreateKernel
#define clCreateProgramWithBinary harker::opencl().clCreateProgramWithBinary
#define clCreateProgramWithSource harker::opencl().clCreateProgramWithSource
#define clEnqueueNDRangeKernel harker::opencl().clEnqueueNDRangeKernel
#define clEnqueueWriteBuffer harker::opencl().clEnqueueWriteBuffer
#define clFinish harker::opencl().clFinish
#define clGetDeviceInfo harker::opencl().clGetDeviceInfo
#define clGetProgramBuildInfo harker::opencl().clGetProgramBuildInfo
#define clGetProgramInfo harker::opencl().clGetProgramInfo
#define clReleaseCommandQueue harker::opencl().clReleaseCommandQueue
#define clReleaseKernel harker::opencl().clReleaseKernel
#define clReleaseMemObject harker::opencl().clReleaseMemObject
#define clReleaseProgram harker::opencl().clReleaseProgram
#define clSetKernelArg harker::opencl().clSetKernelArg
#define VKFFT_BACKEND 3
#include <vkFFT.h>

namespace harker {
namespace {

// VkFFT keeps pointers to its configuration's values, so they are members here.
class VkFftPlan : public FftPlan {
 public:
  VkFftPlan(cl_context context, cl_device_id device, const FftShape& shape, bool is_double)
      : context_(context),
        device_(device),
        bytes_((shape.x / 2 + 1) * shape.rows() * (is_double ? 16 : 8)) {
    VkFFTConfiguration wanted{};
    wanted.FFTdim = shape.is_batch ? 1 : 3;
    wanted.size[0] = shape.x;
    wanted.size[1] = shape.y;
    wanted.size[2] = shape.z;
    wanted.performR2C = 1;
    wanted.doublePrecision = is_double ? 1 : 0;
    // Twiddle factors come from a table: a GPU's own sines lose the last digits of a float.
    wanted.useLUT = 1;
    wanted.device = &device_;
    wanted.context = &context_;
    wanted.bufferSize = &bytes_;
    // VkFFT changes the process's locale while it generates its kernels.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    is_ready_ = initializeVkFFT(&application_, wanted) == VKFFT_SUCCESS;
  }
  VkFftPlan(const VkFftPlan&) = delete;
  VkFftPlan& operator=(const VkFftPlan&) = delete;
  ~VkFftPlan() override {
    if (is_ready_) deleteVkFFT(&application_);
  }

  bool is_ready() const { return is_ready_; }
  void run(void* queue, void* memory, bool forward) override {
    queue_ = static_cast<cl_command_queue>(queue);
    memory_ = static_cast<cl_mem>(memory);
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue_;
    launch.buffer = &memory_;
    if (const VkFFTResult result = VkFFTAppend(&application_, forward ? -1 : 1, &launch);
        result != VKFFT_SUCCESS) {
      throw DeviceFault("a transform failed (VkFFT error " + std::to_string(result) + ")");
    }
  }

 private:
  cl_context context_;
  cl_device_id device_;
  uint64_t bytes_;
  cl_command_queue queue_ = nullptr;
  cl_mem memory_ = nullptr;
  VkFFTApplication application_{};
  bool is_ready_ = false;
};

}  // namespace

bool has_vkfft() { return true; }

std::unique_ptr<FftPlan> plan_vkfft(cl_context context, cl_device_id device, const FftShape& shape,
                                    bool is_double) {
  auto plan = std::make_unique<VkFftPlan>(context, device, shape, is_double);
  return plan->is_ready() ? std::move(plan) : nullptr;
}

}  // namespace harker

#else

bool harker::has_vkfft() { return false; }

std::unique_ptr<harker::FftPlan> harker::plan_vkfft(cl_context, cl_device_id, const FftShape&,
                                                    bool) {
  return nullptr;
}

#endif
