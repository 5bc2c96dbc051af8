#include "harker/mr/rotation_math.h"

// One thread for each beta and pair of orders (m, n). See wigner_sums for the arrays' layout.
HK_KERNEL void sum_degrees(uint32_t count, int32_t first_pair, int32_t degree, int32_t angles,
                           HK_GLOBAL const double* cosines, HK_GLOBAL const double* powers,
                           HK_GLOBAL const double* starts, HK_GLOBAL const float* products,
                           HK_GLOBAL float* sums) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const int pair = first_pair + (int)i / angles, angle = (int)i % angles;
  const int m = order_m(pair, degree), n = order_n(pair, degree);
  HK_GLOBAL const float* own = products + (pair - first_pair) * (degree + 2);
  double before = 0, real = 0, imaginary = 0;
  double now = starts[pair] * powers[magnitude_of(m - n) * angles + angle] *
               powers[magnitude_of(m + n) * angles + angles - 1 - angle];
  for (int l = first_degree(m, n); l <= degree; ++l) {
    if (l % 2 == 0) {
      real += now * own[l];
      imaginary += now * own[l + 1];
    }
    const WignerStep step = wigner_step(l, m, n);
    const double next = (step.slope * cosines[angle] - step.offset) * now - step.back * before;
    before = now;
    now = next;
  }
  sums[2 * i] = (float)real;
  sums[2 * i + 1] = (float)imaginary;
}
