#pragma once

#include <memory>

#include "harker/core/fft.h"
#include "harker/device/queue.h"

namespace harker {

class FftPlan;

/// Unnormalised in-place real-to-complex FFTs, by cuFFT or VkFFT, or else by FFTW on the host. A
/// row is padded to x / 2 + 1 complex numbers, and no further.
template <class Real>
class DeviceFft {
 public:
  DeviceFft(const Queue& queue, const FftShape& shape);

  /// Both sizes count reals.
  size_t row_length() const { return 2 * (shape_.x / 2 + size_t{1}); }
  size_t size() const { return row_length() * shape_.rows(); }
  void forward(DeviceSpan<Real> data) { run(data, true); }
  void backward(DeviceSpan<Real> data) { run(data, false); }

 private:
  void run(DeviceSpan<Real> data, bool is_forward);

  Queue queue_;
  FftShape shape_;
  std::shared_ptr<FftPlan> plan_;
  std::shared_ptr<FftGrid<Real>> on_host_;
};

}  // namespace harker
