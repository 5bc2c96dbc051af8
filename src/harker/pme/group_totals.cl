// Adds up a group's totals in the order of its lanes, so that every run gives the same bits.
#include "harker/pme/mesh_math.h"

HK_INTEGER(kMostLanes, 128);

HK_FUNCTION void write_group_totals(const Real* own, HK_LOCAL Real* shared, int lane, int lanes,
                                    HK_GLOBAL Real* totals) {
  for (int n = 0; n < kTotals; ++n) shared[lane * kTotals + n] = own[n];
  HK_BARRIER();
  if (lane < kTotals) {
    Real sum = 0;
    for (int other = 0; other < lanes; ++other) sum += shared[other * kTotals + lane];
    totals[lane] = sum;
  }
}
