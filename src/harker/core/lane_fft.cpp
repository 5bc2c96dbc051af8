#include "harker/core/lane_fft.h"

#include <algorithm>
#include <array>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/core/lane_fft.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The cosine and sine of 2 pi n / radix, for n from 0 to radix / 2.
template <int kRadix>
constexpr std::array<std::complex<float>, 4> kRoots{};
template <>
constexpr std::array<std::complex<float>, 4> kRoots<3>{{1, {-0.5F, 0.866025404F}}};
template <>
constexpr std::array<std::complex<float>, 4> kRoots<5>{
    {1, {0.309016994F, 0.951056516F}, {-0.809016994F, 0.587785252F}}};
template <>
constexpr std::array<std::complex<float>, 4> kRoots<7>{{1,
                                                        {0.623489802F, 0.781831482F},
                                                        {-0.222520934F, 0.974927912F},
                                                        {-0.900968868F, 0.433883739F}}};

// A workspace holds, for each point of a sequence, a vector of real and one of imaginary parts.
// Only the forward transform is written out: exchanging the two parts makes it the backward one.
template <size_t kCap>
struct Lanes {
  using D = hn::CappedTag<float, kCap>;
  using V = hn::Vec<D>;
  static constexpr size_t kCount = hn::MaxLanes(D());

  struct Z {
    V re, im;
  };
  static HWY_INLINE Z load(const float* work, size_t n) {
    return {hn::Load(D(), work + 2 * n * kCount), hn::Load(D(), work + (2 * n + 1) * kCount)};
  }
  static HWY_INLINE void store(const Z& z, float* work, size_t n) {
    hn::Store(z.re, D(), work + 2 * n * kCount);
    hn::Store(z.im, D(), work + (2 * n + 1) * kCount);
  }
  static HWY_INLINE Z plus(const Z& a, const Z& b) {
    return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
  }
  static HWY_INLINE Z minus(const Z& a, const Z& b) {
    return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
  }
  static HWY_INLINE Z plus_i(const Z& a, const Z& b) {
    return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
  }
  static HWY_INLINE Z minus_i(const Z& a, const Z& b) {
    return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
  }
  static HWY_INLINE Z conjugate(const Z& z) { return {z.re, hn::Neg(z.im)}; }
  static HWY_INLINE Z exchanged(const Z& z) { return {z.im, z.re}; }
  static HWY_INLINE Z scaled(const Z& z, float factor) {
    return {hn::Mul(z.re, hn::Set(D(), factor)), hn::Mul(z.im, hn::Set(D(), factor))};
  }
  static HWY_INLINE Z times(const Z& z, std::complex<float> factor) {
    return plus_i(scaled(z, factor.real()), scaled(z, factor.imag()));
  }

  // Terms k and radix - k share the sums and differences of points n and radix - n.
  template <int kRadix>
  static HWY_INLINE std::array<Z, kRadix> odd_butterfly(const std::array<Z, kRadix>& x) {
    std::array<Z, kRadix> terms{};
    terms[0] = x[0];
    HWY_UNROLL(3)
    for (int k = 1; 2 * k < kRadix; ++k) {
      terms[0] = plus(terms[0], plus(x[k], x[kRadix - k]));
      Z even = x[0], odd = x[0];
      HWY_UNROLL(3)
      for (int n = 1; 2 * n < kRadix; ++n) {
        const int turn = k * n % kRadix;
        const std::complex<float> root = kRoots<kRadix>[std::min(turn, kRadix - turn)];
        const Z sine =
            scaled(minus(x[n], x[kRadix - n]), 2 * turn < kRadix ? root.imag() : -root.imag());
        even = plus(even, scaled(plus(x[n], x[kRadix - n]), root.real()));
        odd = n == 1 ? sine : plus(odd, sine);
      }
      terms[k] = minus_i(even, odd);
      terms[kRadix - k] = plus_i(even, odd);
    }
    return terms;
  }

  template <int kRadix>
  static HWY_INLINE std::array<Z, kRadix> butterfly(const std::array<Z, kRadix>& x) {
    if constexpr (kRadix == 2) {
      return {plus(x[0], x[1]), minus(x[0], x[1])};
    } else if constexpr (kRadix == 4) {
      const Z a = plus(x[0], x[2]), b = minus(x[0], x[2]);
      const Z c = plus(x[1], x[3]), d = minus(x[1], x[3]);
      return {plus(a, c), minus_i(b, d), minus(a, c), plus_i(b, d)};
    } else {
      return odd_butterfly<kRadix>(x);
    }
  }

  template <int kRadix, bool kHasTwiddles>
  static HWY_INLINE void step(float* work, size_t first, size_t span,
                              const std::complex<float>* twiddles) {
    std::array<Z, kRadix> x{};
    HWY_UNROLL(7)
    for (int n = 0; n < kRadix; ++n) x[n] = load(work, first + n * span);
    const std::array<Z, kRadix> terms = butterfly<kRadix>(x);
    HWY_UNROLL(7)
    for (int k = 0; k < kRadix; ++k) {
      store(kHasTwiddles && k > 0 ? times(terms[k], twiddles[k - 1]) : terms[k], work,
            first + k * span);
    }
  }

  template <int kRadix>
  static void run_stage(const LaneFft::Stage& stage, size_t length, float* work) {
    const size_t span = stage.span;
    const std::complex<float>* const twiddles = stage.twiddles.data();
    for (size_t first = 0; first < length; first += kRadix * span) {
      step<kRadix, false>(work, first, span, twiddles);
      for (size_t n = 1; n < span; ++n) {
        step<kRadix, true>(work, first + n, span, twiddles + n * (kRadix - 1));
      }
    }
  }

  static void transform(const LaneFft& fft, float* work) {
    constexpr std::array kRadices{2, 3, 4, 5, 7};
    constexpr std::array kRuns{run_stage<2>, run_stage<3>, run_stage<4>, run_stage<5>,
                               run_stage<7>};
    for (const LaneFft::Stage& stage : fft.stages) {
      kRuns[std::ranges::find(kRadices, stage.radix) - kRadices.begin()](stage, fft.length, work);
    }
  }

  // `coming` is the offset of the columns that will be wanted next.
  static void columns(const LaneFft& fft, float* first, size_t stride, size_t coming,
                      bool is_forward, float* work) {
    const size_t length = fft.length;
    for (size_t n = 0; n < length; ++n) {
      Z z{};
      hn::LoadInterleaved2(D(), first + n * stride, z.re, z.im);
      store(is_forward ? z : exchanged(z), work, n);
      __builtin_prefetch(first + n * stride + coming, 1, 2);
      if (kCount > 8) __builtin_prefetch(first + n * stride + coming + kCount, 1, 2);
    }
    transform(fft, work);
    const int* const places = fft.places.data();
    for (size_t k = 0; k < length; ++k) {
      const Z term = load(work, places[k]), z = is_forward ? term : exchanged(term);
      hn::StoreInterleaved2(z.re, z.im, D(), first + k * stride);
    }
  }

  using Tile = std::array<V, kCount>;
  using Rows = std::array<float*, kCount>;

  static HWY_INLINE void transpose([[maybe_unused]] Tile& tile) {
#if HWY_TARGET != HWY_SCALAR
    HWY_UNROLL(4)
    for (size_t round = 1; round < kCount; round *= 2) {
      const Tile before = tile;
      HWY_UNROLL(8)
      for (size_t n = 0; n < kCount / 2; ++n) {
        tile[n] = hn::ConcatEven(D(), before[2 * n + 1], before[2 * n]);
        tile[n + kCount / 2] = hn::ConcatOdd(D(), before[2 * n + 1], before[2 * n]);
      }
    }
#endif
  }

  // Both copies go on to the end of the last tile.
  static void read_rows(const Rows& rows, size_t floats, float* work) {
    for (size_t x = 0; x < floats; x += kCount) {
      Tile tile{};
      HWY_UNROLL(16)
      for (size_t n = 0; n < kCount; ++n) tile[n] = hn::LoadU(D(), rows[n] + x);
      transpose(tile);
      HWY_UNROLL(16)
      for (size_t n = 0; n < kCount; ++n) hn::Store(tile[n], D(), work + (x + n) * kCount);
    }
  }
  static void write_rows(float* work, size_t floats, const Rows& rows) {
    std::fill_n(work + floats * kCount, kCount * kCount, 0.0F);
    for (size_t x = 0; x < floats; x += kCount) {
      Tile tile{};
      HWY_UNROLL(16)
      for (size_t n = 0; n < kCount; ++n) tile[n] = hn::Load(D(), work + (x + n) * kCount);
      transpose(tile);
      HWY_UNROLL(16)
      for (size_t n = 0; n < kCount; ++n) hn::StoreU(tile[n], D(), rows[n] + x);
    }
  }

  // A row's even points are the real parts of a sequence of half the length, and its odd points the
  // imaginary ones.
  static void forward_rows(const LaneFft& fft, const Rows& rows, float* work, float* terms) {
    const size_t length = fft.length;
    read_rows(rows, 2 * length, work);
    transform(fft, work);
    for (size_t k = 0; 2 * k <= length; ++k) {
      const Z low = load(work, fft.places[k]);
      const Z high = conjugate(load(work, fft.places[k == 0 ? 0 : length - k]));
      const Z even = scaled(plus(low, high), 0.5F);
      const Z odd = times(minus(low, high), fft.half_turns[k] * 0.5F);
      store(conjugate(plus_i(even, odd)), terms, length - k);
      store(minus_i(even, odd), terms, k);
    }
    write_rows(terms, 2 * length + 2, rows);
  }

  static void backward_rows(const LaneFft& fft, const Rows& rows, float* work, float* terms) {
    const size_t length = fft.length;
    read_rows(rows, 2 * length + 2, terms);
    for (const size_t k : {size_t{0}, length}) store({load(terms, k).re, hn::Zero(D())}, terms, k);
    for (size_t k = 0; 2 * k <= length; ++k) {
      const Z low = load(terms, k), high = conjugate(load(terms, length - k));
      const Z even = plus(low, high), odd = times(minus(low, high), std::conj(fft.half_turns[k]));
      store(exchanged(conjugate(minus_i(even, odd))), work, length - k);
      store(exchanged(plus_i(even, odd)), work, k);
    }
    transform(fft, work);
    for (size_t n = 0; n < length; ++n) store(exchanged(load(work, fft.places[n])), terms, n);
    write_rows(terms, 2 * length, rows);
  }
};

using Wide = Lanes<LaneFft::kMaxLanes>;

void transform_columns_of(const LaneFft& fft, float* first, size_t stride, size_t count,
                          bool is_forward, float* scratch) {
  for (size_t done = 0; done < count; done += Wide::kCount) {
    if constexpr (Wide::kCount > 8) {
      if (count - done <= 8) {
        Lanes<8>::columns(fft, first + 2 * done, stride, 0, is_forward, scratch);
        return;
      }
    }
    const size_t coming = done + Wide::kCount < count ? 2 * Wide::kCount : 0;
    Wide::columns(fft, first + 2 * done, stride, coming, is_forward, scratch);
  }
}

void transform_rows_of(const LaneFft& fft, float* first, size_t stride, size_t count,
                       bool is_forward, float* scratch) {
  for (size_t done = 0; done < count; done += Wide::kCount) {
    // Spare lanes repeat the last row.
    Wide::Rows rows;
    for (size_t n = 0; n < rows.size(); ++n) {
      rows[n] = first + std::min(done + n, count - 1) * stride;
    }
    (is_forward ? Wide::forward_rows : Wide::backward_rows)(fft, rows, scratch,
                                                            scratch + fft.scratch_size() / 2);
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(transform_columns_of);
HWY_EXPORT(transform_rows_of);

LaneFft::LaneFft(int complex_length) : length(complex_length), places(length) {
  const auto turn = [](double fraction) {
    return std::complex<float>(std::polar(1.0, -2 * std::numbers::pi * fraction));
  };
  int span = length;
  for (const int radix : {4, 2, 3, 5, 7}) {
    while (span % radix == 0) {
      const int stride = length / span;
      span /= radix;
      Stage& stage = stages.emplace_back(Stage{radix, span});
      for (int n = 0; n < span; ++n) {
        for (int k = 1; k < radix; ++k) {
          stage.twiddles.push_back(turn(1.0 * n * k / (span * radix)));
        }
      }
      for (int k = 0; k < length; ++k) places[k] += k / stride % radix * span;
    }
  }
  for (int k = 0; 2 * k <= length; ++k) half_turns.push_back(turn(0.5 * k / length));
}

void LaneFft::transform_columns(float* first, size_t stride, int count, bool is_forward,
                                float* scratch) const {
  HWY_DYNAMIC_DISPATCH(transform_columns_of)(*this, first, stride, count, is_forward, scratch);
}

void LaneFft::transform_real_rows(float* first, size_t stride, int count, bool is_forward,
                                  float* scratch) const {
  HWY_DYNAMIC_DISPATCH(transform_rows_of)(*this, first, stride, count, is_forward, scratch);
}

}  // namespace harker
#endif
