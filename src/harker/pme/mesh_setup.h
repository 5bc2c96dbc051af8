#pragma once

#include "harker/core/fft.h"
#include "harker/core/vector.h"
#include "harker/pme/mesh_math.h"
#include "harker/pme/pme.h"

namespace harker {

/// The energy and the virial, packed as kTotals describes.
struct PackedTotals : std::array<double, kTotals> {
  PackedTotals& operator+=(const PackedTotals& other) {
    for (int n = 0; n < kTotals; ++n) (*this)[n] += other[n];
    return *this;
  }
};

/// A frame's cell, as the reciprocal-space sum needs it.
struct MeshCell {
  /// Throws InputError if the cell is singular.
  template <class Real>
  static MeshCell of(const Frames<Real>& frames, size_t frame);

  /// The rows are a*, b* and c*, without 2 pi.
  Mat3 reciprocal;
  double volume = 0;
};

/// The tables that depend only on the PME parameters, for the CPU and for a device.
template <class Real>
struct MeshSetup {
  /// With `for_values`, the solved grid holds the potential, and not its spline coefficients.
  MeshSetup(const PmeParameters& parameters, bool has_background, bool for_values = false);

  FftShape shape;
  int order;
  /// pi^2 / alpha^2, in square angstroms.
  double decay;
  /// V G(0): -kCoulomb pi / alpha^2 for the neutralising background, or else 0.
  double background;
  /// The weight of an atom's nth grid point is sum_p splines[p kMaxOrder + n] frac^p. A second
  /// table of the same shape follows, for the derivatives.
  std::array<Real, 2 * kMaxOrder * kMaxOrder> splines{};
  /// For each axis and frequency, the factor of B(m), which undoes the splines' smoothing.
  std::array<std::vector<Real>, 3> deconvolution;
};

/// Throws InputError if a parameter is out of range, or the grid does not fit in memory.
void check_parameters(const PmeParameters& parameters, bool mesh_only);

}  // namespace harker
