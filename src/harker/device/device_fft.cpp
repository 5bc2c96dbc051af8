#include "harker/device/device_fft.h"

#include "harker/device/device_state.h"

namespace harker {

template <class Real>
DeviceFft<Real>::DeviceFft(const Queue& queue, const FftShape& shape)
    : queue_(queue), shape_(shape) {
  if (sizeof(Real) == 4 || queue.device().info().has_double) {
    plan_ = queue.device().state()->driver->plan_fft(shape, sizeof(Real) == 8);
  }
  if (!plan_) on_host_ = std::make_shared<FftGrid<Real>>(shape);
}

template <class Real>
void DeviceFft<Real>::run(DeviceSpan<Real> data, bool is_forward) {
  if (plan_) {
    queue_.device().state()->record("fft", queue_.native(),
                                    [&] { plan_->run(queue_.native(), data.handle, is_forward); });
    return;
  }
  std::vector<Real> packed = queue_.download(data.first(size()));
  on_host_->unpack(packed);
  is_forward ? on_host_->forward() : on_host_->backward();
  on_host_->pack(packed);
  queue_.upload(packed, data);
}

template class DeviceFft<float>;
template class DeviceFft<double>;

}  // namespace harker
