// The overlap of two centrosymmetric functions within a ball, for all turns of one of them at once
// (Crowther 1972; Navaza 1987, Acta Cryst. A43, 645).
#pragma once

#include "harker/device/accelerator.h"
#include "harker/model/grid.h"

namespace harker {

struct Ball {
  double radius = 0;
  int shells = 0;
  /// The highest of the spherical harmonics; even.
  int degree = 0;
};

class RotationFunction {
 public:
  /// For each turn R, the integral of first(u) second(R^-1 u), less its mean.
  RotationFunction(const Grid3& first, const Grid3& second, const Ball& ball,
                   Accelerator* accelerator);

  /// The samples, on a grid of Euler's angles.
  std::span<const float> values() const { return values_; }
  Mat3 turn(size_t sample) const;

  /// The turns of the highest samples that lie this angle apart, also after any of the operations.
  std::vector<Mat3> highest(std::span<const Operation> operations, double separation,
                            size_t most) const;

 private:
  int angles_, side_;
  std::vector<float> values_;
};

/// Whether two orientations lie within the angle of each other, after one of the operations.
bool are_alike(const Mat3& first, const Mat3& second, std::span<const Operation> operations,
               double angle);

}  // namespace harker
