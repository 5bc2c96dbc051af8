// The driver's entry points. A stream does its work as late as CUDA allows, so that a missing
// synchronisation shows, and new memory is filled with 0xcd.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <vector>

#include "emulator.h"

struct CUctx_st {};
struct CUstream_st {
  std::deque<std::function<void()>> work;

  void step() {
    work.front()();
    work.pop_front();
  }
  void drain() {
    while (!work.empty()) step();
  }
};
struct CUevent_st {
  using Time = std::chrono::steady_clock::time_point;
  CUstream stream = nullptr;
  std::shared_ptr<Time> reached = std::make_shared<Time>();

  bool is_done() const { return *reached != Time(); }
};

namespace {

using harker::emulator::Entry;

CUctx_st the_context;
thread_local int pushed = 0;
std::mutex mutex;
std::set<CUstream> streams;
std::map<CUdeviceptr, size_t> allocations;

template <class Action>
CUresult in_context(const Action& action) {
  if (pushed == 0) return CUDA_ERROR_INVALID_CONTEXT;
  const std::scoped_lock lock(mutex);
  action();
  return CUDA_SUCCESS;
}

template <class T>
CUresult answer(T* place, std::type_identity_t<T> value) {
  *place = value;
  return CUDA_SUCCESS;
}

void* pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

CUresult enqueue(CUstream stream, CUdeviceptr address, size_t bytes, std::function<void()> work) {
  bool fits = false;
  const CUresult result = in_context([&] {
    fits = allocations.contains(address) && bytes <= allocations[address];
    if (fits) stream->work.push_back(std::move(work));
  });
  return result == CUDA_SUCCESS && !fits ? CUDA_ERROR_INVALID_VALUE : result;
}

}  // namespace

// The names and parameters are CUDA's.
// NOLINTBEGIN(readability-*)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult, const char** text) { return answer(text, "an emulated error"); }
CUresult cuDeviceGetCount(int* count) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return answer(count, visible != nullptr && *visible == '\0' ? 0 : 1);
}
CUresult cuDeviceGet(CUdevice* device, int index) { return answer(device, index); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::strncpy(name, "an emulated GPU", size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return answer(bytes, size_t{1} << 32); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute what, CUdevice) {
  return answer(value, what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 99 : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return answer(context, &the_context);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext) { return answer(&pushed, pushed + 1); }
CUresult cuCtxPopCurrent(CUcontext*) { return answer(&pushed, pushed - 1); }
CUresult cuCtxGetDevice(CUdevice* device) {
  return in_context([&] { *device = 0; });
}
CUresult cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
  return in_context([&] { *highest = (*lowest = 0) - 1; });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] { *free = (*total = size_t{1} << 32) / 4; });
}
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context([&] {
    *address = std::bit_cast<CUdeviceptr>(std::memset(std::malloc(bytes), 0xcd, bytes));
    allocations[*address] = bytes;
  });
}
CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&] {
    for (CUstream stream : streams) stream->drain();
    allocations.erase(address);
    std::free(pointer(address));
  });
}
CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned) {
  return in_context([&] { *host = std::memset(std::malloc(bytes), 0xcd, bytes); });
}
CUresult cuMemFreeHost(void* host) {
  return in_context([&] { std::free(host); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return enqueue(stream, to, bytes, [=] { std::memcpy(pointer(to), from, bytes); });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return enqueue(stream, from, bytes, [=] { std::memcpy(to, pointer(from), bytes); });
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return enqueue(stream, to, 4 * count,
                 [=] { std::fill_n(static_cast<unsigned*>(pointer(to)), count, value); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  return in_context([&] { streams.insert(*stream = new CUstream_st); });
}
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return answer(context, &the_context); }
CUresult cuStreamDestroy(CUstream stream) {
  return in_context([&] {
    stream->drain();
    streams.erase(stream);
    delete stream;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context([&] { *event = new CUevent_st; });
}
CUresult cuEventDestroy(CUevent event) {
  return in_context([&] { delete event; });
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&] {
    event->stream = stream;
    stream->work.emplace_back(
        [time = event->reached] { *time = std::chrono::steady_clock::now(); });
  });
}
CUresult cuEventQuery(CUevent event) {
  bool is_done = false;
  in_context([&] {
    is_done = event->is_done();
    if (!is_done) event->stream->step();
  });
  return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuEventSynchronize(CUevent event) {
  return in_context([&] {
    while (!event->is_done()) event->stream->step();
  });
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (!start->is_done() || !end->is_done()) return CUDA_ERROR_NOT_READY;
  return answer(milliseconds,
                std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count());
}

// A module is recognised by its PTX, and runs from the same source compiled for the host.
CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  Dl_info self{};
  dladdr(&the_context, &self);
  const auto folder = std::filesystem::path(self.dli_fname).parent_path();
  for (const auto& file : std::filesystem::directory_iterator(folder / "../kernels")) {
    std::ostringstream text;
    if (file.path().extension() == ".ptx") text << std::ifstream(file.path()).rdbuf();
    if (text.str() != static_cast<const char*>(image)) continue;
    void* library = dlopen((folder / file.path().stem()).concat(".so").c_str(), RTLD_NOW);
    if (library != nullptr) return in_context([&] { *loaded = static_cast<CUmodule>(library); });
  }
  return CUDA_ERROR_INVALID_PTX;
}
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* name) {
  *function = static_cast<CUfunction>(dlsym(loaded, std::string("emulated_").append(name).c_str()));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned, unsigned,
                        unsigned group_size, unsigned, unsigned, unsigned, CUstream stream,
                        void** arguments, void**) {
  const auto& entry = *reinterpret_cast<const Entry*>(function);
  std::vector<std::vector<char>> copies;
  for (size_t i = 0; entry.sizes[i] != 0; ++i) {
    const auto* bytes = static_cast<const char*>(arguments[i]);
    copies.emplace_back(bytes, bytes + entry.sizes[i]);
  }
  return in_context([&] {
    stream->work.emplace_back([&entry, groups, group_size, copies]() mutable {
      std::vector<void*> values(copies.size());
      std::ranges::transform(copies, values.begin(), [](auto& copy) { return copy.data(); });
      run_groups(entry, groups, group_size, values.data());
    });
  });
}
// NOLINTEND(readability-*)
