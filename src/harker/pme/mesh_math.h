// The mesh's arithmetic, for the CPU and for kernels, in either precision.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

HK_INTEGER(kLeastOrder, 4);
HK_INTEGER(kMostOrder, 8);
/// In elementary charges. It keeps a device's sums within their fixed point.
HK_INTEGER(kLargestCharge, 1000);
/// The energy, then the virial's xx, yy, zz, xy, xz and yz.
HK_INTEGER(kTotals, 7);

/// The grid's x runs along a, and fastest. Its rows are `row_length` reals apart.
HK_STRUCT(MeshLayout) { int32_t x, y, z, row_length, order; };

/// A frame's number, and its first element in the caller's cells, atoms and charges.
HK_STRUCT(FramePlace) { uint32_t number, cell, atom, charge; };

/// What a kernel does with each output.
HK_INTEGER(kUnwanted, 0);
HK_INTEGER(kSet, 1);
HK_INTEGER(kAdded, 2);
HK_STRUCT(OutputModes) { int32_t forces, potentials; };

/// The first of the points that an atom's spline covers along an axis, from its fractional
/// coordinate. `within` is where it lies between two points, which is what the spline's polynomials
/// take.
HK_REAL_FUNCTION int first_point(Real fraction, int points, int order, Real* within) {
  const Real place = (fraction - floor(fraction)) * (Real)points + (Real)(2 - order) * (Real)0.5F;
  const Real first = floor(place);
  *within = place - first;
  return (int)first + (first < 0 ? points : 0);
}

HK_REAL_FUNCTION bool is_sound_fraction(Real a, Real b, Real c) {
  return fabs(a) + fabs(b) + fabs(c) < (Real)1e9F;
}

HK_REAL_FUNCTION bool is_sound_charge(Real charge) { return fabs(charge) <= (Real)kLargestCharge; }

/// The wave number of a transform's term.
HK_FUNCTION int wave_of(int term, int points) { return 2 * term > points ? term - points : term; }

/// Gaussian factors below e to this power count as zero, which keeps denormals out of the
/// transforms.
HK_INTEGER(kLeastExponent, -45);

HK_END
