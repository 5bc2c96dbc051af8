// The steps before and after the transforms of 3D and 1D FFT indexing.
#include "harker/index/fft_search_math.h"

// `cells` has x + edge * (y + edge * z) of each point, none twice.
HK_KERNEL void mark_cells(uint32_t count, CubeLayout layout, HK_GLOBAL const uint32_t* cells,
                          HK_GLOBAL float* cube) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) cube[cells[i] / layout.edge * layout.row_length + cells[i] % layout.edge] = 1;
}

// `found` counts all peaks, including those beyond the capacity.
HK_KERNEL void find_peaks(uint32_t count, CubeLayout layout, float min_power,
                            HK_GLOBAL const float* cube, uint32_t capacity,
                            HK_GLOBAL uint32_t* found, HK_GLOBAL FftPeak* peaks) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const int row = (int)i / (layout.edge / 2);
  FftPeak s;
  s.x = (int)i % (layout.edge / 2);
  s.y = row % layout.edge;
  s.z = row / layout.edge;
  if (power_at(cube, layout, s.x, s.y, s.z) <= min_power || !find_peak(cube, layout, &s)) return;
  const uint32_t slot = atomic_add_u32(found, 1);
  if (slot < capacity) peaks[slot] = s;
}

// One group makes each direction's histogram. Its row holds integers until they are all counted.
HK_KERNEL void project_points(uint32_t first, uint32_t point_count, int32_t bins,
                              HK_GLOBAL const ScaledPoint* points,
                              HK_GLOBAL const Direction* directions, HK_GLOBAL uint32_t* rows) {
  const Direction along = directions[first + HK_GROUP_ID];
  HK_GLOBAL uint32_t* row = rows + HK_GROUP_ID * (bins + 2);
  for (int i = HK_LOCAL_ID; i < bins + 2; i += HK_LOCAL_SIZE) row[i] = 0;
  HK_BARRIER();
  for (uint32_t i = HK_LOCAL_ID; i < point_count; i += HK_LOCAL_SIZE) {
    atomic_add_u32(row + bin_along(along, points[i], bins), 1);
  }
  HK_BARRIER();
  for (int i = HK_LOCAL_ID; i < bins; i += HK_LOCAL_SIZE) row[i] = float_bits((float)row[i]);
}

HK_KERNEL void find_periods(uint32_t count, uint32_t first, int32_t bins, int32_t last_term,
                            HK_GLOBAL const Direction* directions, HK_GLOBAL const float* rows,
                            HK_GLOBAL Period* periods) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  periods[first + i] =
      strongest_period(rows + i * (bins + 2), directions[first + i].first_term, last_term);
}
