#include "harker/core/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>

namespace harker {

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
  tbb::parallel_for(size_t{0}, count, task);
}

void parallel_blocks(size_t count, size_t block, const std::function<void(size_t, size_t)>& task) {
  parallel_for((count + block - 1) / block,
               [&](size_t i) { task(i * block, std::min(count, (i + 1) * block)); });
}

void parallel_shares(size_t count, const std::function<void(size_t, size_t)>& task) {
  tbb::parallel_for(
      tbb::blocked_range<size_t>(0, count),
      [&](const tbb::blocked_range<size_t>& share) { task(share.begin(), share.end()); },
      tbb::static_partitioner());
}

void parallel_stream(size_t count, const IndexTask& start, const IndexTask& work,
                     const IndexTask& finish, size_t most_open) {
  size_t next = 0;
  const auto first = [&](tbb::flow_control& control) {
    if (next == count) {
      control.stop();
      return next;
    }
    if (start) start(next);
    return next++;
  };
  const auto middle = [&](size_t i) {
    work(i);
    return i;
  };
  const auto last = [&](size_t i) {
    if (finish) finish(i);
  };
  tbb::parallel_pipeline(
      std::min(3 * static_cast<size_t>(thread_count()), most_open),
      tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, first) &
          tbb::make_filter<size_t, size_t>(tbb::filter_mode::parallel, middle) &
          tbb::make_filter<size_t, void>(tbb::filter_mode::serial_in_order, last));
}

void parallel_sort(std::vector<uint64_t>& keys) { tbb::parallel_sort(keys); }
void parallel_sort(std::vector<std::pair<uint64_t, uint32_t>>& keyed) { tbb::parallel_sort(keyed); }

}  // namespace harker
