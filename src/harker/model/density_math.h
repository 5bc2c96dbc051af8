// An atom's density at a point. density_loops.cpp does the same operations in the same order in
// vector lanes, and tests/model holds the two to the same bits.
#pragma once

#include "harker/device/dialect.h"

// NOLINTBEGIN(modernize-*): this is also OpenCL C
HK_BEGIN

HK_INTEGER(kGaussians, 5);
HK_INTEGER(kBrickEdge, 8);
HK_INTEGER(kBrickPoints, 512);
/// A brick's points are ordered in tiles of 4 x 2 x 2, so that tiles out of an atom's reach are
/// skipped.
HK_INTEGER(kTilePoints, 16);

HK_STRUCT(DensityAtom) {
  /// The square of the atom's cut-off radius, in A^2.
  float reach2;
  int32_t is_anisotropic;
  float heights[kGaussians];
  /// Gaussian j is heights[j] 2^(sum of decays[j][i] x_i^2), with x_i along the principal axes. An
  /// isotropic atom uses only decays[j][0].
  float decays[kGaussians][3];
  float axes[3][3];
};

/// A lattice copy of an atom that reaches into a brick, with the vector from it to the first point.
HK_STRUCT(BrickEntry) {
  float x, y, z;
  uint32_t atom;
};

HK_FUNCTION int brick_x(int point) { return (point >> 2 & 4) | (point & 3); }
HK_FUNCTION int brick_y(int point) { return (point >> 4 & 6) | (point >> 2 & 1); }
HK_FUNCTION int brick_z(int point) { return (point >> 6 & 6) | (point >> 3 & 1); }

// 2^x is 2^n times a polynomial in x - n, good to 4e-6. Adding kRounder leaves n in the low bits.
// The floor keeps denormals away, which some devices flush.
#define kMinPower (-60.0F)
#define kRounder 12582912.0F
#define kPower1 0.69312102F
#define kPower2 0.24022349F
#define kPower3 0.05592198F
#define kPower4 0.00966637F

HK_FUNCTION float power_of_two(float power) {
  const float x = power < kMinPower ? kMinPower : power;
  const float shifted = x + kRounder;
  const float f = x - (shifted - kRounder);
  const float near_one = (((kPower4 * f + kPower3) * f + kPower2) * f + kPower1) * f + 1.0F;
  return bits_float(float_bits(near_one) + (float_bits(shifted) << 23));
}

HK_FUNCTION float density_at(HK_GLOBAL const DensityAtom* atom, float x, float y, float z) {
  const float r2 = x * x + y * y + z * z;
  if (r2 >= atom->reach2) return 0;
  float sum = 0;
  if (atom->is_anisotropic == 0) {
    for (int j = 0; j < kGaussians; ++j) {
      sum += atom->heights[j] * power_of_two(atom->decays[j][0] * r2);
    }
    return sum;
  }
  float squares[3];
  for (int i = 0; i < 3; ++i) {
    const float along = atom->axes[i][0] * x + atom->axes[i][1] * y + atom->axes[i][2] * z;
    squares[i] = along * along;
  }
  for (int j = 0; j < kGaussians; ++j) {
    const float power = atom->decays[j][0] * squares[0] + atom->decays[j][1] * squares[1] +
                        atom->decays[j][2] * squares[2];
    sum += atom->heights[j] * power_of_two(power);
  }
  return sum;
}

HK_END
// NOLINTEND(modernize-*)
