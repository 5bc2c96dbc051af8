// The reciprocal-space arithmetic that the CPU and kernels share, in either precision.
//
// With Q(m) the transform of the spread charges and B(m) the splines' deconvolution, the influence
// function, the energy and the virial are
//   G(m) = kCoulomb B(m) exp(-pi^2 m^2 / alpha^2) / (pi V m^2),  E(m) = G(m) |Q(m)|^2 / 2,
//   W_ab(m) = E(m) (delta_ab - 2 (1 / m^2 + pi^2 / alpha^2) m_a m_b).
// SlabSolver and the kernel solve_terms each code them: the CPU needs Highway's vector exponential,
// which kernels cannot call, and a compiler would not vectorise a shared scalar one.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

HK_INTEGER(kMinOrder, 4);
HK_INTEGER(kMaxOrder, 8);
/// The limit on |q|, in e. It keeps a device's fixed-point sums from overflowing.
HK_INTEGER(kMaxCharge, 1000);
/// The packed totals are the energy, and then the virial's xx, yy, zz, xy, xz and yz.
HK_INTEGER(kTotals, 7);

/// The grid's x runs along a, and fastest. Rows are `row_length` reals apart.
HK_STRUCT(MeshLayout) { int32_t x, y, z, row_length, order; };

/// A frame's number, and its offsets in the caller's cells, atoms and charges.
HK_STRUCT(FrameOffsets) { uint32_t number, cell, atom, charge; };

/// What a kernel does with each output.
HK_INTEGER(kOutputSkip, 0);
HK_INTEGER(kOutputSet, 1);
HK_INTEGER(kOutputAdd, 2);
HK_STRUCT(OutputModes) { int32_t forces, potentials; };

/// The first of the `order` grid points that an atom's B-spline covers along one axis. Sets `frac`,
/// in [0, 1), to the argument of the spline's polynomials.
HK_REAL_FUNCTION int first_grid_point(Real fraction, int points, int order, Real* frac) {
  const Real position =
      (fraction - floor(fraction)) * (Real)points + (Real)(2 - order) * (Real)0.5F;
  const Real first = floor(position);
  *frac = position - first;
  return (int)first + (first < 0 ? points : 0);
}

HK_REAL_FUNCTION bool is_valid_fraction(Real a, Real b, Real c) {
  return fabs(a) + fabs(b) + fabs(c) < (Real)1e9F;
}

HK_REAL_FUNCTION bool is_valid_charge(Real charge) { return fabs(charge) <= (Real)kMaxCharge; }

/// The signed frequency (Miller index) of an FFT's term.
HK_FUNCTION int frequency_of(int term, int points) {
  return 2 * term > points ? term - points : term;
}

/// Gaussian factors below exp(-45) = 3e-20 count as zero, which keeps denormals out of the FFT.
HK_INTEGER(kMinExponent, -45);

HK_END
