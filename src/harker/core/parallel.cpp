#include "harker/core/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include "harker/core/progress.h"

namespace harker {
namespace {

thread_local double shared_seconds = 0;

// Adds its lifetime to the thread's seconds_in_parallel(), in place of what nested loops add.
class SharedTime {
 public:
  explicit SharedTime(size_t tasks) : counts_(tasks > 1) {}
  SharedTime(const SharedTime&) = delete;
  SharedTime& operator=(const SharedTime&) = delete;
  ~SharedTime() {
    if (counts_) shared_seconds = before_ + std::max(stopwatch_.seconds() - left_out_, 0.0);
  }
  void leave_out(double seconds) { left_out_ += seconds; }

 private:
  bool counts_;
  double before_ = shared_seconds, left_out_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace

double seconds_in_parallel() { return shared_seconds; }

void with_threads(int count, const std::function<void()>& job) {
  if (count <= 0) {
    job();
    return;
  }
  // The limit also raises TBB's own, which is the number of cores.
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, count);
  tbb::task_arena(count).execute(job);
}

ThreadTeam::ThreadTeam(int count)
    : arena_(count > 0 ? std::make_shared<tbb::task_arena>(count) : nullptr) {}

void ThreadTeam::run(const std::function<void()>& job) const {
  arena_ ? static_cast<tbb::task_arena*>(arena_.get())->execute(job) : job();
}

int thread_count() { return tbb::this_task_arena::max_concurrency(); }

void parallel_for(size_t count, const IndexTask& task) {
  const SharedTime shared(count);
  tbb::parallel_for(size_t{0}, count, task);
}

void side_by_side(const std::vector<std::function<void()>>& jobs) {
  SharedTime shared(jobs.size());
  std::vector<double> serial(jobs.size());
  std::vector<std::exception_ptr> errors(jobs.size());
  tbb::parallel_for(size_t{0}, jobs.size(), [&](size_t n) {
    const Stopwatch stopwatch;
    const double before = shared_seconds;
    try {
      jobs[n]();
    } catch (...) {
      errors[n] = std::current_exception();
    }
    serial[n] = stopwatch.seconds() - (shared_seconds - before);
  });
  if (!jobs.empty()) shared.leave_out(std::ranges::max(serial));
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void parallel_blocks(size_t count, size_t block, const std::function<void(size_t, size_t)>& task) {
  parallel_for((count + block - 1) / block,
               [&](size_t i) { task(i * block, std::min(count, (i + 1) * block)); });
}

void parallel_static(size_t count, const std::function<void(size_t, size_t)>& task) {
  const SharedTime shared(count);
  tbb::parallel_for(
      tbb::blocked_range<size_t>(0, count),
      [&](const tbb::blocked_range<size_t>& range) { task(range.begin(), range.end()); },
      tbb::static_partitioner());
}

void parallel_stream(size_t count, const IndexTask& start, const IndexTask& work,
                     const IndexTask& finish, size_t max_open) {
  SharedTime shared(count);
  double starting = 0, finishing = 0;
  const auto timed = [](const IndexTask& stage, size_t i, double& seconds) {
    const Stopwatch stopwatch;
    if (stage) stage(i);
    seconds += stopwatch.seconds();
  };
  size_t next = 0;
  const auto first = [&](tbb::flow_control& control) {
    if (next == count) {
      control.stop();
      return next;
    }
    timed(start, next, starting);
    return next++;
  };
  const auto middle = [&](size_t i) {
    work(i);
    return i;
  };
  const auto last = [&](size_t i) { timed(finish, i, finishing); };
  tbb::parallel_pipeline(
      std::min(3 * static_cast<size_t>(thread_count()), max_open),
      tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, first) &
          tbb::make_filter<size_t, size_t>(tbb::filter_mode::parallel, middle) &
          tbb::make_filter<size_t, void>(tbb::filter_mode::serial_in_order, last));
  shared.leave_out(starting + finishing);
}

void bring_in_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, memory, bytes) == nullptr) return;
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  parallel_for(bytes / kHugePage, [&](size_t i) {
    madvise(static_cast<char*>(memory) + i * kHugePage, kHugePage, MADV_POPULATE_WRITE);
  });
#endif
}

void parallel_sort(std::vector<uint64_t>& keys) {
  const SharedTime shared(keys.size());
  tbb::parallel_sort(keys);
}
void parallel_sort(std::vector<std::pair<uint64_t, uint32_t>>& keyed) {
  const SharedTime shared(keyed.size());
  tbb::parallel_sort(keyed);
}

}  // namespace harker
