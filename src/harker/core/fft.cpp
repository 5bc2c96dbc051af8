#include "harker/core/fft.h"

#include <fftw3.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "harker/core/parallel.h"

namespace harker {
namespace {

// FFTW's planner is not thread-safe, and destroying a plan is part of it.
std::mutex& planner_mutex() {
  static std::mutex mutex;
  return mutex;
}

template <class MakePlan>
std::shared_ptr<fftwf_plan_s> locked_plan(const MakePlan& make) {
  const std::scoped_lock lock(planner_mutex());
  return {make(), [](fftwf_plan plan) {
            const std::scoped_lock relock(planner_mutex());
            fftwf_destroy_plan(plan);
          }};
}

fftwf_complex* as_fftw(void* data) { return static_cast<fftwf_complex*>(data); }

}  // namespace

RealFft::RealFft(int length) {
  std::vector<float> input(length);
  std::vector<std::complex<float>> output(length / 2 + 1);
  plan_ = locked_plan([&] {
    return fftwf_plan_dft_r2c_1d(length, input.data(), as_fftw(output.data()),
                                 FFTW_ESTIMATE | FFTW_UNALIGNED | FFTW_PRESERVE_INPUT);
  });
}

void RealFft::forward(std::span<const float> input, std::span<std::complex<float>> output) const {
  fftwf_execute_dft_r2c(static_cast<fftwf_plan>(plan_.get()), const_cast<float*>(input.data()),
                        as_fftw(output.data()));
}

CubeFft::CubeFft(int edge) : edge_(edge), row_length_(edge / 2 + 8) {
  const size_t size = 2 * row(0, edge);
  storage_.reset(fftwf_alloc_real(size), fftwf_free);
  if (!storage_) throw std::bad_alloc();
  data_ = {storage_.get(), size};
  const size_t plane = size / edge;
  parallel_for(edge, [&](size_t z) { std::ranges::fill(data_.subspan(z * plane, plane), 0.0F); });
}

void CubeFft::forward() {
  const std::array size{edge_, edge_};
  const std::array real_layout{edge_, 2 * row_length_};
  const std::array complex_layout{edge_, row_length_};
  float* data = data_.data();
  const auto planes = locked_plan([&] {
    return fftwf_plan_many_dft_r2c(2, size.data(), 1, data, real_layout.data(), 1, 0, as_fftw(data),
                                   complex_layout.data(), 1, 0, FFTW_ESTIMATE);
  });
  const int stride = edge_ * row_length_;
  const auto columns = locked_plan([&] {
    return fftwf_plan_many_dft(1, size.data(), edge_ / 2 + 1, as_fftw(data), nullptr, stride, 1,
                               as_fftw(data), nullptr, stride, 1, FFTW_FORWARD, FFTW_ESTIMATE);
  });
  parallel_for(edge_, [&](size_t z) {
    float* plane = data + 2 * row(0, static_cast<int>(z));
    fftwf_execute_dft_r2c(planes.get(), plane, as_fftw(plane));
  });
  parallel_for(edge_, [&](size_t y) {
    fftwf_complex* slab = as_fftw(data + 2 * row(static_cast<int>(y), 0));
    fftwf_execute_dft(columns.get(), slab, slab);
  });
}

}  // namespace harker
