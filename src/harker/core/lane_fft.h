// Single-precision transforms of many sequences at once, one in each lane of a vector. On grids
// this is several times faster than FFTW, which vectorises within a sequence, and it gives the same
// bits with every instruction set.
#pragma once

#include <complex>
#include <cstddef>
#include <vector>

namespace harker {

/// The tables for sequences of one complex length, by decimation in frequency.
struct LaneFft {
  static constexpr int kMaxLanes = 16;

  /// The length must have no prime factor above 7.
  explicit LaneFft(int complex_length);

  /// The floats of workspace that either transform needs, aligned to 64 bytes.
  size_t scratch_size() const { return size_t{4} * kMaxLanes * (length + kMaxLanes); }

  /// Transforms, in place, the first `count` columns of `length` rows of complex numbers. Rows are
  /// `stride` floats apart, and are padded to a multiple of 8 columns.
  void transform_columns(float* first, size_t stride, int count, bool is_forward,
                         float* scratch) const;
  /// Transforms, in place, `count` rows between 2 length reals and length + 1 complex terms. The
  /// stride is a multiple of kMaxLanes.
  void transform_real_rows(float* first, size_t stride, int count, bool is_forward,
                           float* scratch) const;

  struct Stage {
    int radix;
    /// The distance between a butterfly's inputs.
    int span;
    /// radix - 1 factors for each place within the span.
    std::vector<std::complex<float>> twiddles;
  };
  int length;
  std::vector<Stage> stages;
  /// Where the stages leave each term.
  std::vector<int> places;
  /// exp(-i pi k / length), which joins the transforms of a real row's even and odd points.
  std::vector<std::complex<float>> half_turns;
};

}  // namespace harker
