// A stand-in for the CUDA driver, so that the CUDA back end and the CUDA text of the kernels are
// run where there is no GPU. It shows that the host code's calls, arguments and waits are right. It
// runs no PTX, and says nothing of a real GPU.
#pragma once

namespace harker::emulator {

struct Index {
  unsigned x = 0;
};

/// threadIdx, blockIdx, blockDim and __syncthreads of the running thread.
struct Thread {
  Index local_id, group, group_size;
  void (*barrier)() = nullptr;
};

/// What a kernel module exports for each kernel, as emulated_NAME.
struct Entry {
  Thread* thread;
  void (*run)(void** arguments);
  /// The size of each parameter; 0 ends the list.
  const unsigned* sizes;
};

/// Runs a launch. A block's threads take turns from barrier to barrier, and every second block runs
/// them in reverse, so that a missing barrier shows.
void run_groups(const Entry& entry, unsigned groups, unsigned group_size, void** arguments);

}  // namespace harker::emulator
