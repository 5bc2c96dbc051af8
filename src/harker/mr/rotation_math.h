// Wigner's reduced rotation matrices d(l, m, n) of the Euler angle beta, by their recurrence in l
// (Kostelec and Rockmore 2008, J. Fourier Anal. Appl. 14, 145).
#pragma once

#include "harker/device/dialect.h"

// NOLINTBEGIN(modernize-*): this is also OpenCL C
HK_BEGIN

/// d(l + 1) = (slope cos(beta) - offset) d(l) - back d(l - 1).
HK_STRUCT(WignerStep) { double slope, offset, back; };

HK_FUNCTION WignerStep wigner_step(int l, int m, int n) {
  const double next = l + 1;
  const double scale = next / sqrt((next * next - m * m) * (next * next - n * n));
  WignerStep step;
  step.slope = scale * (2 * l + 1);
  step.offset = l == 0 ? 0 : step.slope * m * n / (l * next);
  step.back = l == 0 ? 0 : scale * sqrt((double)(l * l - m * m) * (l * l - n * n)) / l;
  return step;
}

HK_FUNCTION int magnitude_of(int value) { return value < 0 ? -value : value; }

/// In the pairs of orders, m runs from -degree to degree, and n, the faster, from 0 to degree.
HK_FUNCTION int order_m(int pair, int degree) { return pair / (degree + 1) - degree; }
HK_FUNCTION int order_n(int pair, int degree) { return pair % (degree + 1); }
HK_FUNCTION int first_degree(int m, int n) { return max(magnitude_of(m), n); }

HK_END
// NOLINTEND(modernize-*)
