// Fourier transforms. Grids of floats with fast sides take lane_fft.h. The rest go through FFTW,
// with estimated plans and slabs of our own for the threads: FFTW's measured and threaded plans
// round differently from run to run.
#pragma once

#include <array>
#include <climits>
#include <complex>
#include <memory>
#include <span>

#include "harker/core/lane_fft.h"
#include "harker/core/memory.h"
#include "harker/core/parallel.h"

namespace harker {

/// The smallest even size, of at least `min_size`, that has no prime factor above 7.
int fast_fft_size(double min_size);

/// The forward transform of real sequences of one length. Threads may share one.
class RealFft {
 public:
  explicit RealFft(int length);
  /// Gives the length / 2 + 1 terms that are not conjugates of others.
  void forward(std::span<const float> input, std::span<std::complex<float>> output) const;

 private:
  std::shared_ptr<void> plan_;
};

/// The sides of a real grid, with x running fastest.
struct FftShape {
  int x = 1, y = 1, z = 1;
  /// Whether each row is transformed on its own.
  bool is_batch = false;

  size_t rows() const { return static_cast<size_t>(y) * z; }
};

/// The parts of a grid that matter to a transform, which then skips the others.
struct FftSupport {
  /// The planes along z that are not zero before a forward transform, or are wanted after a
  /// backward one; empty for all.
  std::vector<int> planes;
  /// Terms of a higher frequency along x or y are not wanted after a forward transform, and are
  /// zero before a backward one.
  int max_x = INT_MAX, max_y = INT_MAX;
};

/// A real grid that is transformed in place, unscaled. Afterwards each row holds the x / 2 + 1
/// complex terms that are not conjugates of others.
template <class Real>
class FftGrid {
 public:
  /// The grid starts at zero. Where FFTW does the work, its measured plans are faster, but take
  /// seconds to find and may differ from run to run.
  explicit FftGrid(const FftShape& shape, bool measure = false);

  /// The number of reals from one row to the next, padded so that all rows are aligned alike.
  size_t row_length() const { return row_length_; }
  Real* row(int y, int z) const {
    return data_.get() + (static_cast<size_t>(z) * shape_.y + y) * row_length_;
  }
  std::complex<Real>* terms(int y, int z) const {
    return reinterpret_cast<std::complex<Real>*>(row(y, z));
  }

  void forward(const FftSupport& support = {});
  void backward(const FftSupport& support = {});

  /// These copy from and to an array whose rows have no padding.
  void unpack(std::span<const Real> packed);
  void pack(std::span<Real> packed) const;

 private:
  /// For each axis: backward, then forward.
  using Plans = std::array<std::array<std::shared_ptr<void>, 2>, 3>;

  /// A scratch plane for one thread. The padding of its rows stays zero.
  std::shared_ptr<Real> borrow_scratch();
  Plans make_plans(bool measure);
  void transform_plane(Real* plane, bool is_forward, int columns, Real* scratch) const;
  void transform_planes(bool is_forward, const FftSupport& support);
  void transform_slab(int y, bool is_forward, int columns, Real* scratch) const;
  void transform_slabs(bool is_forward, const FftSupport& support);

  FftShape shape_;
  size_t row_length_;
  std::shared_ptr<Real> data_;
  std::shared_ptr<WorkspacePool<Scratch<Real>>> scratch_;
  /// One for each axis, or else there are FFTW's plans.
  std::vector<LaneFft> lanes_;
  Plans plans_;
};

}  // namespace harker
