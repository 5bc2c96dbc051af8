// Threads. Work is cut at places that do not depend on the number of threads, and partial
// results are combined in order, so that every run gives the same bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace harker {

/// Runs the job with this many threads; 0 means one for each core that the process may use.
void with_threads(int count, const std::function<void()>& job);
int thread_count();

/// How long the calling thread has been in loops that others could share. A loop of one task does
/// not count, nor do a stream's stages that take turns.
double seconds_in_parallel();

/// A number of threads for many short jobs, which with_threads would set up anew each time.
class ThreadTeam {
 public:
  /// With a count of 0, a job has the threads of its caller.
  explicit ThreadTeam(int count);
  void run(const std::function<void()>& job) const;

 private:
  std::shared_ptr<void> arena_;
};

using IndexTask = std::function<void(size_t)>;

void parallel_for(size_t count, const IndexTask& task);

/// Runs different jobs at once, so that one's serial parts overlap the others' work. Only the
/// longest serial part is left out of seconds_in_parallel(). If several throw, the earliest in the
/// list wins.
void side_by_side(const std::vector<std::function<void()>>& jobs);

/// Calls task(begin, end) on consecutive blocks of the given size.
void parallel_blocks(size_t count, size_t block, const std::function<void(size_t, size_t)>& task);

/// Calls task(index) for every index, in blocks of the given size: for tasks too short to schedule
/// one by one.
template <class Task>
void parallel_each(size_t count, size_t block, const Task& task) {
  parallel_blocks(count, block, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) task(i);
  });
}

/// Static scheduling: calls task(begin, end) with one equal range for each thread, as a rule the
/// same from call to call, which keeps short stages' data in that thread's cache. The result must
/// not depend on where the ranges are cut.
void parallel_static(size_t count, const std::function<void(size_t, size_t)>& task);

/// For each index: `start`, `work`, `finish`. The calls to `work` overlap; the calls to `start`
/// come one at a time and in order, and so do those to `finish`. Few indices are open at once.
void parallel_stream(size_t count, const IndexTask& start, const IndexTask& work,
                     const IndexTask& finish, size_t max_open = SIZE_MAX);

void parallel_sort(std::vector<uint64_t>& keys);
void parallel_sort(std::vector<std::pair<uint64_t, uint32_t>>& keyed);

/// A stable counting sort. It calls bucket_of(i) for every item, and then place(i, next_slot),
/// which is to put the item at next_slot(its bucket). Returns each bucket's first slot, and then
/// the count.
template <class BucketOf, class Place>
std::vector<size_t> sort_into_buckets(size_t count, size_t buckets, const BucketOf& bucket_of,
                                      const Place& place) {
  const size_t block = std::max<size_t>(2048, count / 128 + 1);
  std::vector<std::vector<size_t>> slots((count + block - 1) / block);
  const auto for_each_block = [&](const auto& work) {
    parallel_static(slots.size(), [&](size_t first, size_t last) {
      for (size_t n = first; n < last; ++n) {
        work(slots[n], n * block, std::min(count, (n + 1) * block));
      }
    });
  };
  for_each_block([&](std::vector<size_t>& sizes, size_t begin, size_t end) {
    sizes.resize(buckets);
    for (size_t i = begin; i < end; ++i) ++sizes[bucket_of(i)];
  });
  std::vector<size_t> firsts(buckets + 1);
  for (size_t bucket = 0, total = 0; bucket < buckets; firsts[++bucket] = total) {
    for (std::vector<size_t>& own : slots) {
      const size_t size = std::exchange(own[bucket], total);
      total += size;
    }
  }
  for_each_block([&](std::vector<size_t>& next, size_t begin, size_t end) {
    const auto next_slot = [own = next.data()](size_t bucket) { return own[bucket]++; };
    for (size_t i = begin; i < end; ++i) place(i, next_slot);
  });
  return firsts;
}

/// Sums add(sum, index) over all indices, in up to 64 blocks that are joined with += in order.
template <class Sum, class Add>
Sum ordered_sum(size_t count, size_t min_block, const Sum& zero, const Add& add) {
  const size_t block = std::max(min_block, count / 64 + 1);
  std::vector<std::unique_ptr<Sum>> sums((count + block - 1) / block);
  parallel_blocks(count, block, [&](size_t begin, size_t end) {
    Sum sum = zero;
    for (size_t i = begin; i < end; ++i) add(sum, i);
    sums[begin / block] = std::make_unique<Sum>(std::move(sum));
  });
  Sum total = zero;
  for (const auto& sum : sums) total += *sum;
  return total;
}

/// Faults in the pages of fresh memory on all threads, which the first writer would do alone.
void bring_in_pages(void* memory, size_t bytes);

template <class Item>
void reserve_in_parallel(std::vector<Item>& items, size_t count) {
  items.reserve(count);
  bring_in_pages(static_cast<void*>(items.data()), count * sizeof(Item));
}

template <class Item>
struct LeaveUnset : std::allocator<Item> {
  static_assert(std::is_trivially_copyable_v<Item>);

  LeaveUnset() = default;
  template <class Other>
  explicit LeaveUnset(const LeaveUnset<Other>& /*other*/) {}

  void construct(Item* /*place*/) {}
};

/// A vector that leaves new items uninitialised, for long arrays that all threads fill.
template <class Item>
using UnsetVector = std::vector<Item, LeaveUnset<Item>>;

template <class Item>
UnsetVector<Item> unset_vector(size_t count) {
  UnsetVector<Item> items(count);
  bring_in_pages(static_cast<void*>(items.data()), count * sizeof(Item));
  return items;
}

/// Collects what fill(items, index) appends, in the order of the indices.
template <class Item, class Fill>
std::vector<Item> ordered_collect(size_t count, size_t block, const Fill& fill) {
  std::vector<std::vector<Item>> parts((count + block - 1) / block);
  parallel_blocks(count, block, [&](size_t begin, size_t end) {
    std::vector<Item> part;
    for (size_t i = begin; i < end; ++i) fill(part, i);
    parts[begin / block] = std::move(part);
  });
  size_t total = 0;
  for (const auto& part : parts) total += part.size();
  std::vector<Item> items;
  reserve_in_parallel(items, total);
  for (auto& part : parts) {
    items.insert(items.end(), std::make_move_iterator(part.begin()),
                 std::make_move_iterator(part.end()));
    part = std::vector<Item>();
  }
  return items;
}

/// A stable sort on all threads, by a number that each item has.
template <class Item, class Key>
std::vector<Item> sorted_by(const std::vector<Item>& items, const Key& key) {
  std::vector<std::pair<uint64_t, uint32_t>> order(items.size());
  for (uint32_t i = 0; i < order.size(); ++i) {
    // Positive numbers sort as their bits do, and negative ones the other way.
    const auto bits = std::bit_cast<uint64_t>(std::invoke(key, items[i]) + 0.0);
    order[i] = {bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63, i};
  }
  parallel_sort(order);
  return ordered_collect<Item>(order.size(), 4096, [&](std::vector<Item>& sorted, size_t i) {
    sorted.push_back(items[order[i].second]);
  });
}

/// Lends large scratch objects to tasks, and makes only as many as are in use at once.
template <class T>
class WorkspacePool {
 public:
  /// The workspace returns to the pool when the pointer goes.
  std::shared_ptr<T> borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(all_.emplace_back(std::make_unique<T>()).get());
    T* workspace = idle_.back();
    idle_.pop_back();
    return {workspace, [this](T* returned) {
              const std::scoped_lock relock(mutex_);
              idle_.push_back(returned);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> all_;
  std::vector<T*> idle_;
};

}  // namespace harker
