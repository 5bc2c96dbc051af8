// The fast rotation function: the overlap of two Patterson functions within a sphere, for all
// rotations at once, from their expansions in spherical harmonics (Crowther 1972; Navaza 1987, Acta
// Cryst. A43, 645).
#pragma once

#include "harker/device/accelerator.h"
#include "harker/model/grid.h"

namespace harker {

struct IntegrationSphere {
  /// The integration radius in angstroms, and the number of radial shells that sample it.
  double radius = 0;
  int shells = 0;
  /// The highest degree l of the spherical harmonics. It must be even.
  int degree = 0;
};

/// The inner sums of the fast rotation function: over even l, d(l, m, n)(beta) times products(m, n,
/// l). `products` runs by pair of orders (see rotation_math.h) and then by l / 2; the result runs
/// by pair and then by beta.
std::vector<std::complex<float>> wigner_sums(std::span<const std::complex<float>> products,
                                             int degree, int angles, Accelerator* accelerator);

class RotationFunction {
 public:
  /// For each rotation R, the integral of first(u) second(R^-1 u), less its mean over all R.
  RotationFunction(const Grid3& first, const Grid3& second, const IntegrationSphere& sphere,
                   Accelerator* accelerator);

  /// The samples, on a grid of Euler angles (z, y, z): gamma runs fastest, then alpha, then beta.
  std::span<const float> values() const { return values_; }
  Mat3 orientation(size_t sample) const;

  /// The orientations of the highest samples that are at least `separation` radians apart, symmetry
  /// taken into account.
  std::vector<Mat3> highest(std::span<const Operation> operations, double separation,
                            size_t max_count) const;

 private:
  int angles_, side_;
  std::vector<float> values_;
};

/// Whether two orientations are within `angle` radians of each other, symmetry taken into account.
bool are_same_orientation(const Mat3& first, const Mat3& second,
                          std::span<const Operation> operations, double angle);

}  // namespace harker
