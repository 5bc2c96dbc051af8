#include "harker/device/buffer.h"

#include <utility>

#include "harker/device/device_state.h"

namespace harker {

void* DeviceBytes::reserve(const Device& device, size_t bytes, Placement placement) {
  if (memory_ && bytes <= capacity_) return handle();
  // A buffer that grows gets a quarter to spare, since each allocation stalls the whole device.
  const size_t wanted = (bytes + (memory_ ? bytes / 4 : 0)) / 256 * 256 + 256;
  memory_.reset();
  capacity_ = 0;
  memory_ = device.state()->allocate(wanted, placement);
  capacity_ = wanted;
  return handle();
}

StagedBytes::~StagedBytes() {
  try {
    last_transfer_.wait();
    unmap();
  } catch (const DeviceFault&) {  // NOLINT(bugprone-empty-catch): a lost device touches no memory
  }
}

void StagedBytes::map() {
  if (host_ != nullptr) return;
  Device::State& state = *queue_.device().state();
  state.check_alive();
  host_ = state.driver->map(queue_.native(), pinned_.handle(), pinned_.capacity());
  last_transfer_ = queue_.record_event();
}

void StagedBytes::unmap() {
  if (host_ == nullptr) return;
  queue_.device().state()->driver->unmap(queue_.native(), pinned_.handle(),
                                         std::exchange(host_, nullptr));
}

void StagedBytes::grow(size_t bytes) {
  if (pinned_.handle() == nullptr || bytes > pinned_.capacity()) {
    queue_.finish();
    unmap();
    pinned_.reserve(queue_.device(), bytes, Placement::pinned);
  }
  if (!is_shared()) device_.reserve(queue_.device(), bytes);
}

void* StagedBytes::write(size_t bytes) {
  grow(bytes);
  map();
  last_transfer_.wait();
  return host_;
}

void* StagedBytes::send(size_t bytes) {
  if (is_shared()) return reserve(bytes);
  queue_.start_upload(device_.handle(), host_, bytes);
  last_transfer_ = queue_.record_event();
  return device_.handle();
}

void* StagedBytes::reserve(size_t bytes) {
  grow(bytes);
  if (!is_shared()) return device_.handle();
  unmap();
  return pinned_.handle();
}

void StagedBytes::fetch(size_t bytes) {
  map();
  if (is_shared()) return;
  queue_.start_download(host_, device_.handle(), bytes);
  last_transfer_ = queue_.record_event();
}

const void* StagedBytes::read() const {
  last_transfer_.wait();
  return host_;
}

}  // namespace harker
