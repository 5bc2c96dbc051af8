// Fourier transforms through FFTW, with estimated plans and slabs of our own for the threads:
// FFTW's measured and threaded plans round differently from run to run.
#pragma once

#include <complex>
#include <memory>
#include <span>
#include <vector>

namespace harker {

/// The forward transform of real sequences of one length. Threads may share one.
class RealFft {
 public:
  explicit RealFft(int length);
  /// Gives the length / 2 + 1 terms that are not conjugates of others.
  void forward(std::span<const float> input, std::span<std::complex<float>> output) const;

 private:
  std::shared_ptr<void> plan_;
};

/// A real cube that is transformed in place.
class CubeFft {
 public:
  /// All zero. The edge must be a multiple of 16.
  explicit CubeFft(int edge);

  /// Before forward(). Indices run from 0 to edge - 1.
  float& input(int x, int y, int z) { return data_[2 * row(y, z) + x]; }
  void forward();
  /// After forward(). Here x runs from 0 to edge / 2.
  std::complex<float> output(int x, int y, int z) const {
    const size_t at = 2 * (row(y, z) + x);
    return {data_[at], data_[at + 1]};
  }

 private:
  size_t row(int y, int z) const { return (static_cast<size_t>(z) * edge_ + y) * row_length_; }

  int edge_;
  int row_length_;  // in complex numbers, padded so that every row has one alignment
  std::shared_ptr<float> storage_;
  std::span<float> data_;
};

}  // namespace harker
