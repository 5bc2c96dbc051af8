#include "harker/core/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "harker/core/parallel.h"
#include "harker/core/progress.h"

namespace harker {

namespace {

// Reads a size from a file of lines such as "MemAvailable: 1234 kB".
std::optional<size_t> bytes_listed(const char* path, std::string_view key) {
  std::ifstream table(path);
  for (std::string word; table >> word;) {
    if (size_t kilobytes = 0; word == key && table >> kilobytes) return kilobytes << 10;
  }
  return std::nullopt;
}

size_t own_bytes(std::string_view key) {
  return bytes_listed("/proc/self/status", key).value_or(0);
}

}  // namespace

size_t limit_memory(size_t bytes) {
  // The limit counts the writable pages that are mapped. So room is left for code that is yet to be
  // paged in, and the threads' stacks, which are hardly touched, are mapped first.
  constexpr size_t kCode = size_t{16} << 20;
  std::atomic<int> started = 0;
  const Stopwatch stopwatch;
  parallel_for(thread_count(), [&, all = thread_count()](size_t) {
    ++started;
    while (started < all && stopwatch.seconds() < 0.2) std::this_thread::yield();
  });
  const size_t in_use = own_bytes("VmRSS:") + kCode;
  if (rlimit limit{}; in_use < bytes && getrlimit(RLIMIT_DATA, &limit) == 0) {
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, own_bytes("VmData:") + bytes - in_use);
    setrlimit(RLIMIT_DATA, &limit);
  }
  return in_use;
}

int threads_within_limits(int wanted, size_t memory) {
  // A thread's stack and buffers; and the address space that its stack and its heap reserve.
  constexpr size_t kThreadBytes = size_t{24} << 20, kThreadAddressSpace = size_t{200} << 20;
  size_t count = std::min<size_t>(wanted, std::min(memory, available_memory()) / kThreadBytes);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    count = std::min<size_t>(count, limit.rlim_cur / kThreadAddressSpace);
  }
  // Nothing tells how many more threads a user or a container may start, so they are tried. One
  // more than the workers is needed, to open a device.
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::vector<std::jthread> trials;
  try {
    while (trials.size() < count) trials.emplace_back([released] { released.wait(); });
  } catch (const std::system_error&) {
    count = trials.size();
  }
  release.set_value();
  return static_cast<int>(std::max<size_t>(count, 1));
}

size_t available_memory() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  bytes = bytes_listed("/proc/meminfo", "MemAvailable:").value_or(bytes);
  if (size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    bytes = std::min(bytes, limit);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    bytes = std::min<size_t>(bytes, limit.rlim_cur);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    bytes = std::min<size_t>(
        bytes, limit.rlim_cur - std::min<size_t>(limit.rlim_cur, own_bytes("VmData:")));
  }
  return bytes;
}

std::shared_ptr<void> allocate_untouched(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= 2 * kHugePage ? kHugePage : 64;
  const size_t size = (bytes / alignment + 1) * alignment;
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, size, MADV_HUGEPAGE);
#endif
  return {memory, std::free};
}

}  // namespace harker
