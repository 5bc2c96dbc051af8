#include "harker/core/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include "harker/core/memory.h"
#include "harker/core/progress.h"
#include "harker/core/task_trace.h"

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

// Records a loop, whose name is that of its body's type.
class TracedLoop {
 public:
  TracedLoop(TaskTrace& trace, TaskTrace::Event kind, const std::type_info& body, size_t limit = 0)
      : trace_(trace) {
    trace.add(kind, body.name(), limit);
  }
  TracedLoop(const TracedLoop&) = delete;
  TracedLoop& operator=(const TracedLoop&) = delete;
  ~TracedLoop() { trace_.add(TaskTrace::Event::loop_end); }

  void run(const IndexTask& task, size_t index) const {
    if (task) task(index);
    trace_.add(TaskTrace::Event::task_end);
  }

 private:
  TaskTrace& trace_;
};

void run_loop(size_t count, const IndexTask& task, const std::type_info& body) {
  const SharedTime shared(count);
  if (TaskTrace* const trace = TaskTrace::active()) {
    const TracedLoop loop(*trace, TaskTrace::Event::loop, body);
    for (size_t i = 0; i < count; ++i) loop.run(task, i);
  } else if (count == 1) {
    task(0);
  } else {
    tbb::parallel_for(size_t{0}, count, task);
  }
}

// A sample sort: evenly spaced keys cut the range into buckets, which are sorted apart.
template <class Key>
void sample_sort(std::vector<Key>& keys) {
  constexpr size_t kKeysPerBucket = 2048, kSamplesPerBucket = 8;
  const size_t buckets = std::min<size_t>(keys.size() / kKeysPerBucket, 256);
  if (buckets < 2) {
    std::ranges::sort(keys);
    return;
  }
  std::vector<Key> samples(buckets * kSamplesPerBucket), bounds(buckets - 1);
  for (size_t n = 0; n < samples.size(); ++n) samples[n] = keys[n * keys.size() / samples.size()];
  std::ranges::sort(samples);
  for (size_t n = 1; n < buckets; ++n) bounds[n - 1] = samples[n * kSamplesPerBucket];
  auto bucket_of = unset_vector<uint8_t>(keys.size());
  Scratch<Key> moved;
  moved.resize(keys.size());
  const std::vector<size_t> firsts = sort_into_buckets(
      keys.size(), buckets,
      [&](size_t i) {
        size_t low = 0;
        for (size_t step = 128; step > 0; step /= 2) {
          low += low + step < buckets && !(keys[i] < bounds[low + step - 1]) ? step : 0;
        }
        return bucket_of[i] = static_cast<uint8_t>(low);
      },
      [&](size_t i, const auto& next_slot) { moved[next_slot(bucket_of[i])] = keys[i]; });
  parallel_for(buckets, [&](size_t n) {
    const std::span own = moved.span().subspan(firsts[n], firsts[n + 1] - firsts[n]);
    std::ranges::sort(own);
    std::ranges::copy(own, keys.data() + firsts[n]);
  });
}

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

int thread_count() {
  const TaskTrace* const trace = TaskTrace::active();
  return trace != nullptr ? trace->workers() : tbb::this_task_arena::max_concurrency();
}

void parallel_for(size_t count, const IndexTask& task) {
  run_loop(count, task, task.target_type());
}

void side_by_side(const std::vector<std::function<void()>>& jobs) {
  SharedTime shared(jobs.size());
  std::vector<double> serial(jobs.size());
  std::vector<std::exception_ptr> errors(jobs.size());
  const auto run = [&](size_t n) {
    const Stopwatch stopwatch;
    const double before = shared_seconds;
    try {
      jobs[n]();
    } catch (...) {
      errors[n] = std::current_exception();
    }
    serial[n] = stopwatch.seconds() - (shared_seconds - before);
  };
  run_loop(jobs.size(), run, jobs.empty() ? typeid(void) : jobs.front().target_type());
  if (!jobs.empty()) shared.leave_out(std::ranges::max(serial));
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void parallel_blocks(size_t count, size_t block, const std::function<void(size_t, size_t)>& task) {
  run_loop((count + block - 1) / block,
           [&](size_t i) { task(i * block, std::min(count, (i + 1) * block)); },
           task.target_type());
}

void parallel_static(size_t count, const std::function<void(size_t, size_t)>& task) {
  if (TaskTrace::active() != nullptr) {
    parallel_blocks(count, count / thread_count() + 1, task);
    return;
  }
  const SharedTime shared(count);
  tbb::parallel_for(
      tbb::blocked_range<size_t>(0, count),
      [&](const tbb::blocked_range<size_t>& range) { task(range.begin(), range.end()); },
      tbb::static_partitioner());
}

void parallel_stream(size_t count, const IndexTask& start, const IndexTask& work,
                     const IndexTask& finish, size_t max_open) {
  const size_t open = std::min(3 * static_cast<size_t>(thread_count()), max_open);
  if (TaskTrace* const trace = TaskTrace::active()) {
    const TracedLoop loop(*trace, TaskTrace::Event::stream, work.target_type(), open);
    for (size_t i = 0; i < count; ++i) {
      for (const IndexTask* stage : {&start, &work, &finish}) loop.run(*stage, i);
    }
    return;
  }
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
      open, tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, first) &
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

void parallel_sort(std::vector<uint64_t>& keys) { sample_sort(keys); }
void parallel_sort(std::vector<std::pair<uint64_t, uint32_t>>& keyed) { sample_sort(keyed); }

}  // namespace harker
