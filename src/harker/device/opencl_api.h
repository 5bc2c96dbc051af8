// The OpenCL ICD loader, loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "harker/device/driver.h"
#include "harker/device/shared_library.h"

namespace harker {

struct OpenClApi {
  SharedLibrary library{"libOpenCL.so.1", "libOpenCL.so"};
  HARKER_SYMBOL(clBuildProgram);
  HARKER_SYMBOL(clCreateBuffer);
  HARKER_SYMBOL(clCreateCommandQueue);
  HARKER_SYMBOL(clCreateContext);
  HARKER_SYMBOL(clCreateKernel);
  HARKER_SYMBOL(clCreateProgramWithBinary);
  HARKER_SYMBOL(clCreateProgramWithSource);
  HARKER_SYMBOL(clEnqueueFillBuffer);
  HARKER_SYMBOL(clEnqueueMapBuffer);
  HARKER_SYMBOL(clEnqueueMarkerWithWaitList);
  HARKER_SYMBOL(clEnqueueNDRangeKernel);
  HARKER_SYMBOL(clEnqueueReadBuffer);
  HARKER_SYMBOL(clEnqueueUnmapMemObject);
  HARKER_SYMBOL(clEnqueueWriteBuffer);
  HARKER_SYMBOL(clFinish);
  HARKER_SYMBOL(clFlush);
  HARKER_SYMBOL(clGetCommandQueueInfo);
  HARKER_SYMBOL(clGetDeviceIDs);
  HARKER_SYMBOL(clGetDeviceInfo);
  HARKER_SYMBOL(clGetEventInfo);
  HARKER_SYMBOL(clGetEventProfilingInfo);
  HARKER_SYMBOL(clGetPlatformIDs);
  HARKER_SYMBOL(clGetPlatformInfo);
  HARKER_SYMBOL(clGetProgramBuildInfo);
  HARKER_SYMBOL(clGetProgramInfo);
  HARKER_SYMBOL(clReleaseCommandQueue);
  HARKER_SYMBOL(clReleaseContext);
  HARKER_SYMBOL(clReleaseEvent);
  HARKER_SYMBOL(clReleaseKernel);
  HARKER_SYMBOL(clReleaseMemObject);
  HARKER_SYMBOL(clReleaseProgram);
  HARKER_SYMBOL(clRetainContext);
  HARKER_SYMBOL(clSetKernelArg);
};

inline const OpenClApi& opencl() {
  static const OpenClApi api;
  return api;
}

bool has_vkfft();
std::unique_ptr<FftPlan> plan_vkfft(cl_context context, cl_device_id device, const FftShape& shape,
                                    bool is_double);

}  // namespace harker
