#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

namespace harker {

/// The bytes that this process can still take without swapping or passing a limit.
size_t available_memory();

/// How many of the wanted threads the limits on memory and on processes leave room for.
int threads_within_limits(int wanted, size_t memory);

/// From now on an allocation fails, with std::bad_alloc, rather than take the process's resident
/// memory past this. Returns what is in use already, and sets no limit if that is more.
size_t limit_memory(size_t bytes);

/// Uninitialised memory, aligned for vector code and, if it is large, in huge pages. Never null.
std::shared_ptr<void> allocate_untouched(size_t bytes);

/// A workspace of plain values that only grows. Unlike a vector it leaves them unset, so that the
/// threads which fill it also bring in its pages.
template <class T>
class Scratch {
 public:
  /// Only the first `keep` values survive the resize.
  std::span<T> resize(size_t count, size_t keep = 0) {
    if (count > capacity_ || !memory_) {
      const size_t room = memory_ ? count + count / 4 : count;
      if (keep == 0) *this = Scratch();
      std::shared_ptr<void> grown = allocate_untouched(room * sizeof(T));
      std::copy_n(data(), keep, static_cast<T*>(grown.get()));
      memory_ = std::move(grown);
      capacity_ = room;
    }
    size_ = count;
    return span();
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  std::span<T> span() const { return {data(), size_}; }
  T& operator[](size_t i) const { return data()[i]; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace harker
