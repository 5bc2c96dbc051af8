#include "harker/core/fft.h"

#include <fftw3.h>

#include <algorithm>
#include <cmath>
#include <mutex>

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
std::mutex planner_mutex;

template <class Real, class MakePlan>
std::shared_ptr<void> locked_plan(bool measure, const MakePlan& make) {
  const std::scoped_lock lock(planner_mutex);
  const auto made = make(measure ? FFTW_MEASURE : FFTW_ESTIMATE);
  // FFTW would otherwise reuse this measured plan where an estimated one is asked for.
  if (measure) Fftw<Real>::forget();
  return {made, [](Fftw<Real>::Plan plan) {
            const std::scoped_lock relock(planner_mutex);
            Fftw<Real>::destroy(plan);
          }};
}

template <class Real>
auto* as_complex(Real* data) {
  return reinterpret_cast<Fftw<Real>::Complex*>(data);
}

// The x / 2 + 1 complex columns are rounded up to a multiple of 4, for vector instructions.
int complex_columns(const FftShape& shape) { return (shape.x / 2 + 4) / 4 * 4; }

bool has_small_factors(int size) {
  for (const int prime : {2, 3, 5, 7}) {
    while (size % prime == 0) size /= prime;
  }
  return size == 1;
}

std::vector<LaneFft> lane_ffts_for(const FftShape& shape) {
  if (shape.x % 2 != 0 || !has_small_factors(shape.x)) return {};
  if (shape.is_batch) return {LaneFft(shape.x / 2)};
  if (!has_small_factors(shape.y) || !has_small_factors(shape.z)) return {};
  return {LaneFft(shape.x / 2), LaneFft(shape.y), LaneFft(shape.z)};
}

}  // namespace

int fast_fft_size(double min_size) {
  for (auto size = std::max(static_cast<int>(std::ceil(std::min(min_size, 1e6))), 2);; ++size) {
    if (size % 2 == 0 && has_small_factors(size)) return size;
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
FftGrid<Real>::FftGrid(const FftShape& shape, bool measure)
    : shape_(shape), scratch_(std::make_shared<WorkspacePool<Scratch<Real>>>()) {
  constexpr size_t kStep = kAlignment / sizeof(Real);
  row_length_ = (2 * complex_columns(shape) + kStep - 1) / kStep * kStep;
  const size_t plane = row_length_ * shape.y;
  data_ = std::static_pointer_cast<Real>(allocate_untouched(plane * shape.z * sizeof(Real)));
  if (std::is_same_v<Real, float>) lanes_ = lane_ffts_for(shape);
  if (lanes_.empty()) plans_ = make_plans(measure);
  parallel_for(shape.z, [&](size_t z) { std::fill_n(data_.get() + z * plane, plane, Real{0}); });
}

// Each pass goes between the grid and a scratch plane. FFTW's estimated plans for that are about as
// fast as its measured ones in place, and its estimated ones in place take 1.6 times as long.
template <class Real>
FftGrid<Real>::Plans FftGrid<Real>::make_plans(bool measure) {
  using F = Fftw<Real>;
  const int columns = complex_columns(shape_);
  const size_t plane = row_length_ * shape_.y;
  Plans plans;
  Real* data = data_.get();
  const auto borrowed = borrow_scratch();
  auto* const scratch = as_complex(borrowed.get());
  const auto length = static_cast<int>(row_length_);
  plans[0][1] = locked_plan<Real>(measure, [&](unsigned effort) {
    return F::plan_r2c(1, &shape_.x, shape_.y, data, nullptr, 1, length, scratch, nullptr, 1,
                       length / 2, effort);
  });
  plans[0][0] = locked_plan<Real>(measure, [&](unsigned effort) {
    return F::plan_c2r(1, &shape_.x, shape_.y, scratch, nullptr, 1, length / 2, data, nullptr, 1,
                       length, effort);
  });
  const auto plan_columns = [&](int size, auto* from, size_t from_step, auto* to, int sign) {
    return locked_plan<Real>(measure, [&](unsigned effort) {
      return F::plan_c2c(1, &size, columns, from, nullptr, static_cast<int>(from_step / 2), 1, to,
                         nullptr, length / 2, 1, sign, effort);
    });
  };
  if (!shape_.is_batch) {
    plans[1] = {plan_columns(shape_.y, as_complex(data), row_length_, scratch, FFTW_BACKWARD),
                plan_columns(shape_.y, scratch, row_length_, as_complex(data), FFTW_FORWARD)};
    plans[2] = {plan_columns(shape_.z, as_complex(data), plane, scratch, FFTW_BACKWARD),
                plan_columns(shape_.z, as_complex(data), plane, scratch, FFTW_FORWARD)};
  }
  std::fill_n(borrowed.get(), row_length_ * std::max(shape_.y, shape_.z), Real{0});
  return plans;
}

template <class Real>
std::shared_ptr<Real> FftGrid<Real>::borrow_scratch() {
  const std::shared_ptr<Scratch<Real>> scratch = scratch_->borrow();
  if (scratch->size() == 0) {
    size_t size = lanes_.empty() ? row_length_ * std::max(shape_.y, shape_.z) : 0;
    for (const LaneFft& lanes : lanes_) size = std::max(size, lanes.scratch_size());
    std::ranges::fill(scratch->resize(size), Real{0});
  }
  return {scratch, scratch->data()};
}

template <class Real>
void FftGrid<Real>::transform_plane(Real* plane, bool is_forward, int columns,
                                    Real* scratch) const {
  if constexpr (std::is_same_v<Real, float>) {
    if (!lanes_.empty()) {
      if (is_forward) lanes_[0].transform_real_rows(plane, row_length_, shape_.y, true, scratch);
      if (!shape_.is_batch) {
        lanes_[1].transform_columns(plane, row_length_, columns, is_forward, scratch);
      }
      if (!is_forward) lanes_[0].transform_real_rows(plane, row_length_, shape_.y, false, scratch);
      return;
    }
  }
  using F = Fftw<Real>;
  const auto plan = [&](int axis) {
    return static_cast<F::Plan>(plans_[axis][is_forward ? 1 : 0].get());
  };
  const auto along_y = [&](Real* from, Real* to) {
    shape_.is_batch ? void(std::copy_n(from, row_length_ * shape_.y, to))
                    : F::c2c(plan(1), as_complex(from), as_complex(to));
  };
  if (is_forward) {
    F::r2c(plan(0), plane, as_complex(scratch));
    along_y(scratch, plane);
  } else {
    along_y(plane, scratch);
    F::c2r(plan(0), as_complex(scratch), plane);
  }
}

template <class Real>
void FftGrid<Real>::transform_planes(bool is_forward, const FftSupport& support) {
  const std::vector<int>& planes = support.planes;
  const int columns = std::min(shape_.x / 2, support.max_x) + 1;
  parallel_static(planes.empty() ? shape_.z : planes.size(), [&](size_t begin, size_t end) {
    const auto scratch = borrow_scratch();
    for (size_t n = begin; n < end; ++n) {
      const int z = planes.empty() ? static_cast<int>(n) : planes[n];
      transform_plane(row(0, z), is_forward, columns, scratch.get());
    }
  });
}

template <class Real>
void FftGrid<Real>::transform_slab(int y, bool is_forward, int columns, Real* scratch) const {
  if constexpr (std::is_same_v<Real, float>) {
    if (!lanes_.empty()) {
      lanes_[2].transform_columns(row(y, 0), row_length_ * shape_.y, columns, is_forward, scratch);
      return;
    }
  }
  using F = Fftw<Real>;
  F::c2c(static_cast<F::Plan>(plans_[2][is_forward ? 1 : 0].get()), as_complex(row(y, 0)),
         as_complex(scratch));
  for (int z = 0; z < shape_.z; ++z) std::copy_n(scratch + z * row_length_, row_length_, row(y, z));
}

template <class Real>
void FftGrid<Real>::transform_slabs(bool is_forward, const FftSupport& support) {
  if (shape_.is_batch) return;
  const int columns = std::min(shape_.x / 2, support.max_x) + 1, max_y = support.max_y;
  const int skipped = max_y < shape_.y / 2 ? shape_.y - 2 * max_y - 1 : 0;
  parallel_static(shape_.y - skipped, [&](size_t begin, size_t end) {
    const auto scratch = borrow_scratch();
    for (auto n = static_cast<int>(begin); n < static_cast<int>(end); ++n) {
      transform_slab(n <= max_y ? n : n + skipped, is_forward, columns, scratch.get());
    }
  });
}

template <class Real>
void FftGrid<Real>::forward(const FftSupport& support) {
  transform_planes(true, support);
  transform_slabs(true, support);
}

template <class Real>
void FftGrid<Real>::backward(const FftSupport& support) {
  transform_slabs(false, support);
  transform_planes(false, support);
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
