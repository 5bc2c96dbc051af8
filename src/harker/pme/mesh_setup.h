#pragma once

#include "harker/core/fft.h"
#include "harker/core/vector.h"
#include "harker/pme/mesh_math.h"
#include "harker/pme/pme.h"

namespace harker {

struct MeshTotals : std::array<double, kTotals> {
  MeshTotals& operator+=(const MeshTotals& other) {
    for (int n = 0; n < kTotals; ++n) (*this)[n] += other[n];
    return *this;
  }
};

/// A frame's cell, as the mesh needs it.
struct MeshCell {
  /// An InputError if it is singular.
  template <class Real>
  static MeshCell of(const Frames<Real>& frames, size_t frame);

  /// Its rows take a position to fractions.
  Mat3 dual;
  double volume = 0;
};

/// What the CPU's mesh and a device's both work from.
template <class Real>
struct MeshSetup {
  /// With `for_values`, the solved grid holds the potential itself, and not its splines' weights.
  MeshSetup(const PmeParameters& parameters, bool has_background, bool for_values = false);

  FftShape shape;
  int order;
  /// pi^2 / alpha^2.
  double decay;
  /// What the term of wave number zero is multiplied by, times the volume.
  double background;
  /// The weight of an atom's nth point is the sum over p of splines[p * kMostOrder + n] within^p.
  /// The same for their slopes follows.
  std::array<Real, 2 * kMostOrder * kMostOrder> splines{};
  /// For each axis and term, the factor that undoes the splines' smoothing.
  std::array<std::vector<Real>, 3> sharpening;
};

/// An InputError unless they can be used.
void check_parameters(const PmeParameters& parameters, bool mesh_only);

}  // namespace harker
