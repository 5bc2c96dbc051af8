// Two ways for work to shrink when a device's memory runs out.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "harker/device/device.h"

namespace harker {

/// Calls work(begin, end) on ranges that cover `count` items: one range if it fits, and else ever
/// smaller ones. Gives up with DeviceFull when a 64th of the items does not fit.
template <class Work>
void in_parts_that_fit(size_t count, const Work& work) {
  for (size_t done = 0, part = count; done < count;) {
    try {
      work(done, std::min(done + part, count));
      done += part;
    } catch (const DeviceFull&) {
      if (part <= count / 64 + 1) throw;
      part = (part + 1) / 2;
    }
  }
}

/// The threads' workspaces on a device. One that runs out of memory is freed for the others' sake,
/// and from then on the pool has one fewer.
template <class Lane>
class LanePool {
 public:
  /// Calls work(lane), with a new Lane(arguments...) if none is idle. Returns false, without
  /// waiting, if there may be no more.
  template <class Work, class... Arguments>
  bool use(const Work& work, const Arguments&... arguments) {
    std::unique_lock lock(mutex_);
    if (idle_.empty() && count_ >= max_count_) return false;
    std::unique_ptr<Lane> lane;
    if (idle_.empty()) {
      ++count_;
    } else {
      lane = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    try {
      if (!lane) lane = std::make_unique<Lane>(arguments...);
      work(*lane);
    } catch (const DeviceFull&) {
      lock.lock();
      // Lanes that fail together may each have fitted alone.
      max_count_ = std::max<size_t>(--count_, max_count_ == SIZE_MAX ? 1 : 0);
      throw;
    }
    lock.lock();
    idle_.push_back(std::move(lane));
    return true;
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
  size_t count_ = 0, max_count_ = SIZE_MAX;
};

}  // namespace harker
