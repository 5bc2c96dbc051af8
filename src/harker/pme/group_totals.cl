// Reduces a work group's energy and virial in thread order, so that every run gives the same bits.
#include "harker/pme/mesh_math.h"

HK_INTEGER(kMaxGroupSize, 128);

HK_FUNCTION void write_group_totals(const Real* own, HK_LOCAL Real* shared, int local_id, int group_size,
                                    HK_GLOBAL Real* totals) {
  for (int n = 0; n < kTotals; ++n) shared[local_id * kTotals + n] = own[n];
  HK_BARRIER();
  if (local_id < kTotals) {
    Real sum = 0;
    for (int other = 0; other < group_size; ++other) sum += shared[other * kTotals + local_id];
    totals[local_id] = sum;
  }
}
