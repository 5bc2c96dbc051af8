// A stand-in for the CUDA driver, so that the CUDA back end and the CUDA text of the kernels are
// run where there is no GPU. It shows that the host code's calls, arguments and waits are right. It
// runs no PTX, and says nothing of a real GPU.
#pragma once

namespace harker::emulator {

struct Index {
  unsigned x = 0;
};

/// The running thread's place, and its way to wait for the others of its group.
struct Thread {
  Index lane, group, lanes;
  void (*barrier)() = nullptr;
};

/// What a kernel module exports for each kernel, as emulated_NAME.
struct Entry {
  Thread* thread;
  void (*run)(void** arguments);
  /// Of each parameter; 0 ends the list.
  const unsigned* sizes;
};

/// Runs a launch. A block's threads take turns from barrier to barrier, and every second block runs
/// them in reverse, so that a missing barrier shows.
void run_groups(const Entry& entry, unsigned groups, unsigned lanes, void** arguments);

}  // namespace harker::emulator
