#include "harker/core/fft.h"

#include <fftw3.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "harker/core/parallel.h"

namespace harker {
namespace {

template <class Real>
struct Fftw;

template <>
struct Fftw<float> {
  using Complex = fftwf_complex;
  using Plan = fftwf_plan;
  static constexpr auto plan_r2c = fftwf_plan_many_dft_r2c;
  static constexpr auto plan_c2r = fftwf_plan_many_dft_c2r;
  static constexpr auto plan_c2c = fftwf_plan_many_dft;
  static constexpr auto r2c = fftwf_execute_dft_r2c;
  static constexpr auto c2r = fftwf_execute_dft_c2r;
  static constexpr auto c2c = fftwf_execute_dft;
  static constexpr auto destroy = fftwf_destroy_plan;
  static constexpr auto forget = fftwf_forget_wisdom;
};

template <>
struct Fftw<double> {
  using Complex = fftw_complex;
  using Plan = fftw_plan;
  static constexpr auto plan_r2c = fftw_plan_many_dft_r2c;
  static constexpr auto plan_c2r = fftw_plan_many_dft_c2r;
  static constexpr auto plan_c2c = fftw_plan_many_dft;
  static constexpr auto r2c = fftw_execute_dft_r2c;
  static constexpr auto c2r = fftw_execute_dft_c2r;
  static constexpr auto c2c = fftw_execute_dft;
  static constexpr auto destroy = fftw_destroy_plan;
  static constexpr auto forget = fftw_forget_wisdom;
};

constexpr size_t kAlignment = 64;

// FFTW's planner is not thread-safe, and destroying a plan is part of it.
std::mutex& planner_mutex() {
  static std::mutex mutex;
  return mutex;
}

template <class Real, class MakePlan>
std::shared_ptr<void> locked_plan(bool measure, const MakePlan& make) {
  const std::scoped_lock lock(planner_mutex());
  const auto made = make(measure ? FFTW_MEASURE : FFTW_ESTIMATE);
  // Or else later estimated plans would be measured ones.
  if (measure) Fftw<Real>::forget();
  return {made, [](Fftw<Real>::Plan plan) {
            const std::scoped_lock relock(planner_mutex());
            Fftw<Real>::destroy(plan);
          }};
}

template <class Real>
auto* as_complex(Real* data) {
  return reinterpret_cast<Fftw<Real>::Complex*>(data);
}

}  // namespace

int fast_fft_size(double least) {
  for (auto size = static_cast<int>(std::ceil(std::min(least, 1e6)));; ++size) {
    int rest = size;
    for (const int prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1 && size % 2 == 0) return size;
  }
}

RealFft::RealFft(int length) {
  std::vector<float> input(length), output(length + 2);
  plan_ = locked_plan<float>(false, [&](unsigned effort) {
    return fftwf_plan_dft_r2c_1d(length, input.data(), as_complex(output.data()),
                                 effort | FFTW_UNALIGNED | FFTW_PRESERVE_INPUT);
  });
}

void RealFft::forward(std::span<const float> input, std::span<std::complex<float>> output) const {
  fftwf_execute_dft_r2c(static_cast<fftwf_plan>(plan_.get()), const_cast<float*>(input.data()),
                        reinterpret_cast<fftwf_complex*>(output.data()));
}

template <class Real>
FftGrid<Real>::FftGrid(const FftShape& shape, bool measure) : shape_(shape) {
  using F = Fftw<Real>;
  constexpr size_t kStep = kAlignment / sizeof(Real);
  const int half = shape.x / 2 + 1;
  row_length_ = (2 * half + kStep - 1) / kStep * kStep;
  const size_t plane = row_length_ * shape.y;
  data_.reset(static_cast<Real*>(std::aligned_alloc(kAlignment, plane * shape.z * sizeof(Real))),
              std::free);
  if (!data_) throw std::bad_alloc();

  Real* data = data_.get();
  const auto length = static_cast<int>(row_length_);
  const std::array sides{shape.y, shape.x};
  const std::array real_layout{shape.y, length};
  const std::array complex_layout{shape.y, length / 2};
  const int skip = shape.is_batch ? 1 : 0;
  const int count = shape.is_batch ? shape.y : 1;
  plane_plans_[1] = locked_plan<Real>(measure, [&](unsigned effort) {
    return F::plan_r2c(2 - skip, &sides[skip], count, data, &real_layout[skip], 1, length,
                       as_complex(data), &complex_layout[skip], 1, length / 2, effort);
  });
  plane_plans_[0] = locked_plan<Real>(measure, [&](unsigned effort) {
    return F::plan_c2r(2 - skip, &sides[skip], count, as_complex(data), &complex_layout[skip], 1,
                       length / 2, data, &real_layout[skip], 1, length, effort);
  });
  const auto stride = static_cast<int>(plane / 2);
  for (int way = 0; way < 2 && !shape.is_batch; ++way) {
    slab_plans_[way] = locked_plan<Real>(measure, [&](unsigned effort) {
      return F::plan_c2c(1, &shape.z, half, as_complex(data), nullptr, stride, 1, as_complex(data),
                         nullptr, stride, 1, way == 1 ? FFTW_FORWARD : FFTW_BACKWARD, effort);
    });
  }
  parallel_for(shape.z, [&](size_t z) { std::fill_n(data + z * plane, plane, Real{0}); });
}

template <class Real>
void FftGrid<Real>::transform_plane(int z, bool is_forward) {
  using F = Fftw<Real>;
  auto* const plan = static_cast<F::Plan>(plane_plans_[is_forward ? 1 : 0].get());
  Real* plane = row(0, z);
  is_forward ? F::r2c(plan, plane, as_complex(plane)) : F::c2r(plan, as_complex(plane), plane);
}

template <class Real>
void FftGrid<Real>::transform_slab(int y, bool is_forward) {
  using F = Fftw<Real>;
  if (auto* plan = static_cast<F::Plan>(slab_plans_[is_forward ? 1 : 0].get())) {
    F::c2c(plan, as_complex(row(y, 0)), as_complex(row(y, 0)));
  }
}

template <class Real>
void FftGrid<Real>::forward() {
  parallel_for(shape_.z, [&](size_t z) { transform_plane(static_cast<int>(z), true); });
  parallel_for(shape_.y, [&](size_t y) { transform_slab(static_cast<int>(y), true); });
}

template <class Real>
void FftGrid<Real>::backward() {
  parallel_for(shape_.y, [&](size_t y) { transform_slab(static_cast<int>(y), false); });
  parallel_for(shape_.z, [&](size_t z) { transform_plane(static_cast<int>(z), false); });
}

template <class Real>
void FftGrid<Real>::unpack(std::span<const Real> packed) {
  const size_t length = packed.size() / shape_.rows();
  parallel_blocks(shape_.rows(), shape_.y, [&](size_t begin, size_t end) {
    for (size_t r = begin; r < end; ++r) {
      std::copy_n(&packed[r * length], length, data_.get() + r * row_length_);
    }
  });
}

template <class Real>
void FftGrid<Real>::pack(std::span<Real> packed) const {
  const size_t length = packed.size() / shape_.rows();
  parallel_blocks(shape_.rows(), shape_.y, [&](size_t begin, size_t end) {
    for (size_t r = begin; r < end; ++r) {
      std::copy_n(data_.get() + r * row_length_, length, &packed[r * length]);
    }
  });
}

template class FftGrid<float>;
template class FftGrid<double>;

}  // namespace harker
