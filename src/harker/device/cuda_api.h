// The CUDA driver API, loaded at run time. Only a build with the toolkit has its headers, and PTX.
#pragma once

#include <cuda.h>

#include "harker/device/driver.h"
#include "harker/device/shared_library.h"

namespace harker {

struct CudaApi {
  SharedLibrary library{"libcuda.so.1"};
  HARKER_SYMBOL(cuCtxGetDevice);
  HARKER_SYMBOL(cuCtxGetStreamPriorityRange);
  HARKER_SYMBOL(cuCtxPopCurrent);
  HARKER_SYMBOL(cuCtxPushCurrent);
  HARKER_SYMBOL(cuDeviceGet);
  HARKER_SYMBOL(cuDeviceGetAttribute);
  HARKER_SYMBOL(cuDeviceGetCount);
  HARKER_SYMBOL(cuDeviceGetName);
  HARKER_SYMBOL(cuDevicePrimaryCtxRelease);
  HARKER_SYMBOL(cuDevicePrimaryCtxRetain);
  HARKER_SYMBOL(cuDeviceTotalMem);
  HARKER_SYMBOL(cuDriverGetVersion);
  HARKER_SYMBOL(cuEventCreate);
  HARKER_SYMBOL(cuEventDestroy);
  HARKER_SYMBOL(cuEventElapsedTime);
  HARKER_SYMBOL(cuEventQuery);
  HARKER_SYMBOL(cuEventRecord);
  HARKER_SYMBOL(cuEventSynchronize);
  HARKER_SYMBOL(cuGetErrorString);
  HARKER_SYMBOL(cuInit);
  HARKER_SYMBOL(cuLaunchKernel);
  HARKER_SYMBOL(cuMemAlloc);
  HARKER_SYMBOL(cuMemFree);
  HARKER_SYMBOL(cuMemFreeHost);
  HARKER_SYMBOL(cuMemGetInfo);
  HARKER_SYMBOL(cuMemHostAlloc);
  HARKER_SYMBOL(cuMemcpyDtoHAsync);
  HARKER_SYMBOL(cuMemcpyHtoDAsync);
  HARKER_SYMBOL(cuMemsetD32Async);
  HARKER_SYMBOL(cuModuleGetFunction);
  HARKER_SYMBOL(cuModuleLoadData);
  HARKER_SYMBOL(cuModuleUnload);
  HARKER_SYMBOL(cuStreamCreateWithPriority);
  HARKER_SYMBOL(cuStreamDestroy);
  HARKER_SYMBOL(cuStreamGetCtx);
};

inline const CudaApi& cuda() {
  static const CudaApi api;
  return api;
}

/// Pushes a context for a scope, and restores the thread's own. If the push fails, the next driver
/// call reports it.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context)
      : is_pushed_(cuda().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    CUcontext popped = nullptr;
    if (is_pushed_) cuda().cuCtxPopCurrent(&popped);
  }

 private:
  bool is_pushed_;
};

std::unique_ptr<FftPlan> plan_cufft(CUcontext context, const FftShape& shape, bool is_double);

}  // namespace harker
