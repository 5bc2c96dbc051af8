// Device memory that is reused between calls. A buffer only grows, and growing loses its contents.
#pragma once

#include <algorithm>
#include <span>

#include "harker/device/queue.h"

namespace harker {

class DeviceBytes {
 public:
  void* reserve(const Device& device, size_t bytes, Placement placement = Placement::device);
  void* handle() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

template <class T>
class Buffer {
 public:
  DeviceSpan<T> resize(const Queue& queue, size_t count) {
    bytes_.reserve(queue.device(), count * sizeof(T));
    size_ = count;
    return span();
  }
  DeviceSpan<T> zeros(const Queue& queue, size_t count) {
    queue.zero(resize(queue, count));
    return span();
  }
  /// Uploads, and waits for the copy.
  DeviceSpan<T> assign(const Queue& queue, std::span<const T> host) {
    queue.upload(host, resize(queue, host.size()));
    return span();
  }
  DeviceSpan<T> span() const { return {bytes_.handle(), size_}; }

 private:
  DeviceBytes bytes_;
  size_t size_ = 0;
};

/// The untyped implementation of Staged.
class StagedBytes {
 public:
  explicit StagedBytes(Queue queue) : queue_(std::move(queue)) {}
  StagedBytes(const StagedBytes&) = delete;
  StagedBytes& operator=(const StagedBytes&) = delete;
  ~StagedBytes();

  void* write(size_t bytes);
  void* send(size_t bytes);
  void* reserve(size_t bytes);
  void fetch(size_t bytes);
  const void* read() const;

 private:
  bool is_shared() const { return queue_.device().info().shares_memory; }
  void grow(size_t bytes);
  void map();
  void unmap();

  Queue queue_;
  DeviceBytes pinned_, device_;
  void* host_ = nullptr;
  Event last_transfer_;
};

/// A staging buffer: pinned host memory paired with device memory, for asynchronous copies. With
/// unified memory the two are one, and nothing is copied. For an input, call write() and send();
/// for an output, reserve(), then fetch() once the kernels are queued, then read().
template <class T>
class Staged {
 public:
  explicit Staged(const Queue& queue) : bytes_(queue) {}

  std::span<T> write(size_t count) {
    size_ = count;
    return {static_cast<T*>(bytes_.write(count * sizeof(T))), count};
  }
  DeviceSpan<T> send() { return {bytes_.send(size_ * sizeof(T)), size_}; }
  DeviceSpan<T> send(std::span<const T> values) {
    std::ranges::copy(values, write(values.size()).begin());
    return send();
  }

  DeviceSpan<T> reserve(size_t count) {
    size_ = count;
    return {bytes_.reserve(count * sizeof(T)), count};
  }
  void fetch() { bytes_.fetch(size_ * sizeof(T)); }
  /// Waits for the download that fetch() queued.
  std::span<const T> read() const { return {static_cast<const T*>(bytes_.read()), size_}; }

 private:
  StagedBytes bytes_;
  size_t size_ = 0;
};

}  // namespace harker
