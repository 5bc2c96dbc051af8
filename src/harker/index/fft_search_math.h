// The arithmetic of the FFT searches, for the CPU and for kernels.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// A transformed cube, whose rows are `row_length` reals apart.
HK_STRUCT(CubeLayout) { int32_t edge, row_length; };

/// A local maximum of the power, with its neighbours' along each axis.
HK_STRUCT(FftPeak) {
  int32_t x, y, z;
  float height, before_x, after_x, before_y, after_y, before_z, after_z;
};

/// |F|^2 at a grid point. Unlike the real part, it does not change with a wrong beam centre.
HK_FUNCTION float power_at(HK_GLOBAL const float* cube, CubeLayout layout, int x, int y, int z) {
  const int sign = x < 0 ? -1 : 1;
  const int row =
      (sign * z + layout.edge) % layout.edge * layout.edge + (sign * y + layout.edge) % layout.edge;
  HK_GLOBAL const float* term = cube + row * layout.row_length + 2 * sign * x;
  return term[0] * term[0] + term[1] * term[1];
}

/// Whether the grid point s->x, y, z is a local maximum. If it is, this fills in the rest of s.
HK_FUNCTION bool find_peak(HK_GLOBAL const float* cube, CubeLayout layout, FftPeak* s) {
  // This plane holds every peak twice, and rounding alone would rank the two.
  if (s->x == 0 && (s->z == 0 ? s->y : s->z) > layout.edge / 2) return false;
  s->height = power_at(cube, layout, s->x, s->y, s->z);
  for (int n = 0; n < 27; ++n) {
    const float other =
        power_at(cube, layout, s->x + n % 3 - 1, s->y + n / 3 % 3 - 1, s->z + n / 9 - 1);
    if (other > s->height) return false;
  }
  s->before_x = power_at(cube, layout, s->x - 1, s->y, s->z);
  s->after_x = power_at(cube, layout, s->x + 1, s->y, s->z);
  s->before_y = power_at(cube, layout, s->x, s->y - 1, s->z);
  s->after_y = power_at(cube, layout, s->x, s->y + 1, s->z);
  s->before_z = power_at(cube, layout, s->x, s->y, s->z - 1);
  s->after_z = power_at(cube, layout, s->x, s->y, s->z + 1);
  return true;
}

/// A reciprocal point in units of the histogram's bins.
HK_STRUCT(ScaledPoint) { float x, y, z; };
/// A unit vector, and the first term of its spectrum that counts.
HK_STRUCT(Direction) {
  float x, y, z;
  int32_t first_term;
};
HK_STRUCT(Period) {
  float power;
  int32_t term;
};

HK_FUNCTION int bin_along(Direction along, ScaledPoint point, int bins) {
  const float middle = 0.5F * (float)bins - 0.25F;
  return (int)(point.x * along.x + point.y * along.y + point.z * along.z + middle);
}

HK_FUNCTION Period strongest_period(HK_GLOBAL const float* spectrum, int first, int last) {
  Period best = {0, 0};
  for (int k = first; k <= last; ++k) {
    const float power =
        spectrum[2 * k] * spectrum[2 * k] + spectrum[2 * k + 1] * spectrum[2 * k + 1];
    if (power > best.power) {
      best.power = power;
      best.term = k;
    }
  }
  return best;
}

HK_END
