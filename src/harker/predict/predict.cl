// Rotation prediction, and each frame's partials.
#include "harker/predict/predict_math.h"

// One team for each (h, k) column. `count` goes past the capacity too. The keys sort the rows by
// column, l and angle.
HK_KERNEL void predict_columns(uint32_t first_column, HK_GLOBAL const PredictionSetup* s,
                               HK_GLOBAL const Mat3* bases, HK_GLOBAL const PanelOptics* panels, uint32_t capacity,
                               HK_GLOBAL uint32_t* count, HK_GLOBAL PredictionRow* rows,
                               HK_GLOBAL uint64_t* keys, HK_GLOBAL uint32_t* items) {
  const uint32_t column = first_column + HK_GROUP_ID;
  PredictionRow p;
  p.h = (int)column / (2 * s->max_k + 1) - s->max_h;
  p.k = (int)column % (2 * s->max_k + 1) - s->max_k;
  const ColumnRanges ranges = walk_column(s->walk, p.h, p.k);
  for (int i = HK_LOCAL_ID; i < count_of(ranges); i += HK_LOCAL_SIZE) {
    p.l = nth_of(ranges, i);
    const Crossings crossings = crossings_of(s, panels, p.h, p.k, p.l);
    for (int n = 0; n < crossings.count; ++n) {
      if (!predict_crossing(s, bases, panels, crossings, n, &p)) continue;
      const uint32_t slot = atomic_add_u32(count, 1);
      if (slot >= capacity) continue;
      rows[slot] = p;
      keys[slot] = (uint64_t)column << 40 | (uint64_t)i << 24 | (uint64_t)n;
      items[slot] = slot;
    }
  }
}

// `starts` has the index of each row's first partial. The keys sort the partials by descending
// partiality.
HK_KERNEL void cut_partials(uint32_t count, Vec3 s0, Vec3 axis, double frame_width,
                            HK_GLOBAL const PredictionRow* rows, HK_GLOBAL const uint32_t* starts,
                            HK_GLOBAL const CurveTail* tails, HK_GLOBAL const PanelOptics* panels,
                            HK_GLOBAL PartialRow* partials, HK_GLOBAL uint64_t* keys,
                            HK_GLOBAL uint32_t* items) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const PredictionRow p = rows[i];
  for (int frame = p.first_frame; frame <= p.last_frame; ++frame) {
    PartialRow part = partial_on_frame(p, frame, tails, panels + p.panel, s0, axis, frame_width);
    part.reflection = i;
    const uint32_t slot = starts[i] + frame - p.first_frame;
    partials[slot] = part;
    keys[slot] = part.partiality > 0 ? ~double_bits(part.partiality) : ~(uint64_t)0;
    items[slot] = slot;
  }
}

HK_KERNEL void key_by_frame(uint32_t count, int32_t first_frame,
                            HK_GLOBAL const PartialRow* partials, HK_GLOBAL const uint32_t* items,
                            HK_GLOBAL uint64_t* keys) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) keys[i] = partials[items[i]].frame - first_frame;
}

// The items come by frame, with the greatest partiality first. The new keys restore the
// predictions' order in each frame, and put the partials beyond the cap last of all.
HK_KERNEL void key_within_cap(uint32_t count, uint32_t cap, HK_GLOBAL const uint32_t* frame_starts,
                              HK_GLOBAL const uint32_t* items, HK_GLOBAL uint64_t* keys) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) keys[i] = i - frame_starts[keys[i]] < cap ? keys[i] << 32 | items[i] : ~(uint64_t)0;
}
