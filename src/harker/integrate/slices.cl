// Fills the shoeboxes' slices from one frame. `claims` has a word for each pixel, and is zero
// between frames.
#include "harker/experiment/pixel_math.h"
#include "harker/integrate/peak_math.h"

HK_INTEGER(kMaxTeam, 64);

// One thread for each partial, in this kernel and the next.
HK_KERNEL void claim_peaks(uint32_t count, FrameLayout layout,
                           HK_GLOBAL const SliceRequest* requests,
                           HK_GLOBAL const PanelPixels* panels, HK_GLOBAL const float* tables,
                           HK_GLOBAL uint32_t* claims, HK_GLOBAL float* peaks) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const SliceRequest r = requests[i];
  const PanelPixels panel = panels[r.panel];
  HK_GLOBAL const float* table = tables + r.table * kProfileSide * kProfileSide;
  int32_t total = 0;
  for (int row = 0; row < r.ellipse.height; ++row) {
    for (int column = 0; column < r.ellipse.width; ++column) {
      total += density_units(density_in(r.ellipse, table, column, row));
    }
  }
  const float scale = fraction_per_density(r.partiality, total);
  const PeakEllipse e = ellipse_within(r.ellipse, panel.width, panel.height);
  const uint32_t corner = (panel.y + e.y0) * layout.width + panel.x + e.x0;
  for (int row = 0; row < e.height; ++row) {
    for (int column = 0; column < e.width; ++column) {
      const float expected = density_in(e, table, column, row) * scale;
      peaks[r.first_value + row * e.width + column] = expected;
      if (expected > 0) atomic_add_u32(claims + corner + row * layout.width + column, claim_of(expected));
    }
  }
}

HK_KERNEL void take_peaks(uint32_t count, FrameLayout layout,
                          HK_GLOBAL const SliceRequest* requests,
                          HK_GLOBAL const PanelPixels* panels, HK_GLOBAL const uint8_t* usable,
                          HK_GLOBAL const uint8_t* pixels, HK_GLOBAL const uint32_t* claims,
                          HK_GLOBAL float* peaks, HK_GLOBAL SliceTotals* slice_totals) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const SliceRequest r = requests[i];
  const PanelPixels panel = panels[r.panel];
  const PeakEllipse e = ellipse_within(r.ellipse, panel.width, panel.height);
  const uint32_t corner = (panel.y + e.y0) * layout.width + panel.x + e.x0;
  HK_GLOBAL float* expected = peaks + r.first_value;
  uint32_t is_overloaded = 0;
  for (int n = 0; n < e.width * e.height; ++n) {
    const uint32_t at = corner + n / e.width * layout.width + n % e.width;
    const int all =
        usable[at] != 0 ? (int)min(claims[at], (uint32_t)kMaskedClaim - 1) : kMaskedClaim;
    float fraction = is_contaminated(all, claim_of(expected[n])) ? 0 : expected[n];
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (raw > limit_of(panel, layout)) {
      if (owns_overload(fraction)) is_overloaded = 1;
      fraction = 0;
    }
    expected[n] = fraction;
    expected[r.capacity + n] = fraction > 0 ? ((float)raw - panel.pedestal) * panel.per_unit : 0;
  }
  slice_totals[i].is_overloaded = is_overloaded;
}

// One team for each box. listed[0] counts the values that follow it, past the capacity too.
HK_KERNEL void take_backgrounds(FrameLayout layout, HK_GLOBAL const SliceRequest* requests,
                                HK_GLOBAL const PanelPixels* panels,
                                HK_GLOBAL const uint8_t* usable, HK_GLOBAL const uint8_t* pixels,
                                HK_GLOBAL const uint32_t* claims, uint32_t capacity,
                                HK_GLOBAL uint32_t* listed, HK_GLOBAL SliceTotals* slice_totals) {
  HK_SHARED uint64_t sums[kMaxTeam];
  HK_SHARED uint32_t counts[kMaxTeam];
  HK_SHARED uint32_t largests[kMaxTeam];
  HK_GLOBAL const SliceRequest* r = requests + HK_GROUP_ID;
  const PanelPixels panel = panels[r->panel];
  const uint32_t limit = limit_of(panel, layout);
  const int width = r->x1 - r->x0;
  const int area = width * (r->y1 - r->y0);
  const uint32_t corner = r->y0 * layout.width + r->x0;
  uint64_t sum = 0;
  uint32_t count = 0;
  uint32_t largest = 0;
  for (int n = HK_LOCAL_ID; n < area; n += HK_LOCAL_SIZE) {
    const uint32_t at = corner + n / width * layout.width + n % width;
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (usable[at] == 0 || claims[at] != 0 || raw > limit) continue;
    sum += raw;
    ++count;
    largest = max(largest, raw);
  }
  sums[HK_LOCAL_ID] = sum;
  counts[HK_LOCAL_ID] = count;
  largests[HK_LOCAL_ID] = largest;
  HK_BARRIER();
  if (HK_LOCAL_ID != 0) return;

  for (int lane = 1; lane < HK_LOCAL_SIZE; ++lane) {
    sum += sums[lane];
    count += counts[lane];
    largest = max(largest, largests[lane]);
  }
  HK_GLOBAL SliceTotals* totals = slice_totals + HK_GROUP_ID;
  totals->sum = sum;
  totals->count = count;
  totals->largest = largest;
  // The host decides in double precision, so this errs towards listing by more than rounding can.
  const float slack = 1e-5F * ((float)largest + fabs(panel.pedestal)) * panel.per_unit + 1e-5F;
  const float level = ((float)sum / (float)max(count, 1U) - panel.pedestal) * panel.per_unit - slack;
  const float highest = ((float)largest - panel.pedestal) * panel.per_unit + slack;
  totals->is_listed = highest > HK_BACKGROUND_CUT(level, sqrt(max(level, 0.0F))) ||
                      (uint64_t)largest * count > 0xffffffffU;
  if (totals->is_listed == 0) return;
  uint32_t next = totals->first_listed = atomic_add_u32(listed, count) + 1;
  if (next + count > capacity) return;
  for (int n = 0; n < area; ++n) {
    const uint32_t at = corner + n / width * layout.width + n % width;
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (usable[at] != 0 && claims[at] == 0 && raw <= limit) listed[next++] = raw;
  }
}
