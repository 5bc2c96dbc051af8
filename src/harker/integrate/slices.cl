// What one frame holds of each reflection on it. `claims` has a word for each pixel, and is zero
// between frames.
#include "harker/experiment/pixel_math.h"
#include "harker/integrate/peak_math.h"

HK_INTEGER(kMostTeam, 64);

// A thread to each partial, which adds up its profile in the CPU's order.
HK_KERNEL void claim_peaks(uint32_t count, FrameLayout layout,
                           HK_GLOBAL const SliceRequest* requests,
                           HK_GLOBAL const PanelPixels* panels, HK_GLOBAL const float* tables,
                           HK_GLOBAL uint32_t* claims, HK_GLOBAL uint32_t* places,
                           HK_GLOBAL PeakPixel* peaks, HK_GLOBAL uint32_t* ends) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const SliceRequest r = requests[i];
  const PeakEllipse e = r.ellipse;
  const PanelPixels panel = panels[r.panel];
  HK_GLOBAL const float* table = tables + r.table * kProfileSide * kProfileSide;
  uint32_t end = r.first_pixel;
  float total = 0;
  for (int j = 0; j < e.height; ++j) {
    const PeakRow row = peak_row(e, j);
    for (int column = row.begin; column < row.end; ++column) {
      const float dx = e.left + (float)column;
      const float density = profile_at(table, e.ux * dx + e.uy * row.dy, e.vx * dx + e.vy * row.dy);
      total += density;
      const int x = e.x0 + column;
      const int y = e.y0 + j;
      if (x < 0 || y < 0 || x >= panel.width || y >= panel.height) continue;
      const PeakPixel pixel = {density, 0, (float)x - r.centre_x, (float)y - r.centre_y};
      places[end] = (panel.y + y) * layout.width + panel.x + x;
      peaks[end++] = pixel;
    }
  }
  ends[i] = end;
  const float scale = r.partiality / total;
  for (uint32_t n = r.first_pixel; n < end; ++n) {
    peaks[n].expected *= scale;
    add_atomically(claims + places[n], claim_of(peaks[n].expected));
  }
}

HK_KERNEL void take_peaks(uint32_t count, FrameLayout layout,
                          HK_GLOBAL const SliceRequest* requests,
                          HK_GLOBAL const PanelPixels* panels, HK_GLOBAL const uint8_t* usable,
                          HK_GLOBAL const uint8_t* pixels, HK_GLOBAL const uint32_t* claims,
                          HK_GLOBAL const uint32_t* places, HK_GLOBAL const uint32_t* ends,
                          HK_GLOBAL PeakPixel* peaks, HK_GLOBAL SliceAnswer* answers) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const PanelPixels panel = panels[requests[i].panel];
  const uint32_t first = requests[i].first_pixel;
  uint32_t kept = 0;
  uint32_t is_overloaded = 0;
  for (uint32_t n = first; n < ends[i]; ++n) {
    const uint32_t at = places[n];
    PeakPixel pixel = peaks[n];
    const int all = usable[at] != 0 ? (int)min(claims[at], (uint32_t)kMaskedClaim - 1) : kMaskedClaim;
    if (is_spoilt(all, claim_of(pixel.expected))) continue;
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (raw > limit_of(panel, layout)) {
      if (owns_overload(pixel.expected)) is_overloaded = 1;
      continue;
    }
    pixel.quanta = ((float)raw - panel.pedestal) * panel.per_unit;
    peaks[first + kept++] = pixel;
  }
  answers[i].peak_pixels = kept;
  answers[i].is_overloaded = is_overloaded;
}

// A team to each box. listed[0] counts the values that follow it, past the capacity too.
HK_KERNEL void take_backgrounds(FrameLayout layout, HK_GLOBAL const SliceRequest* requests,
                                HK_GLOBAL const PanelPixels* panels,
                                HK_GLOBAL const uint8_t* usable, HK_GLOBAL const uint8_t* pixels,
                                HK_GLOBAL const uint32_t* claims, uint32_t capacity,
                                HK_GLOBAL uint32_t* listed, HK_GLOBAL SliceAnswer* answers) {
  HK_SHARED uint64_t sums[kMostTeam];
  HK_SHARED uint32_t counts[kMostTeam];
  HK_SHARED uint32_t largests[kMostTeam];
  HK_GLOBAL const SliceRequest* r = requests + HK_GROUP;
  const PanelPixels panel = panels[r->panel];
  const uint32_t limit = limit_of(panel, layout);
  const int width = r->x1 - r->x0;
  const int area = width * (r->y1 - r->y0);
  const uint32_t corner = r->y0 * layout.width + r->x0;
  uint64_t sum = 0;
  uint32_t count = 0;
  uint32_t largest = 0;
  for (int n = HK_LANE; n < area; n += HK_LANES) {
    const uint32_t at = corner + n / width * layout.width + n % width;
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (usable[at] == 0 || claims[at] != 0 || raw > limit) continue;
    sum += raw;
    ++count;
    largest = max(largest, raw);
  }
  sums[HK_LANE] = sum;
  counts[HK_LANE] = count;
  largests[HK_LANE] = largest;
  HK_BARRIER();
  if (HK_LANE != 0) return;

  for (int lane = 1; lane < HK_LANES; ++lane) {
    sum += sums[lane];
    count += counts[lane];
    largest = max(largest, largests[lane]);
  }
  HK_GLOBAL SliceAnswer* answer = answers + HK_GROUP;
  answer->sum = sum;
  answer->count = count;
  answer->largest = largest;
  // The host decides in double precision, so this errs towards listing by more than rounding can.
  const float slack = 1e-5F * ((float)largest + fabs(panel.pedestal)) * panel.per_unit + 1e-5F;
  const float level = ((float)sum / (float)max(count, 1U) - panel.pedestal) * panel.per_unit - slack;
  const float highest = ((float)largest - panel.pedestal) * panel.per_unit + slack;
  answer->is_listed = highest > HK_BACKGROUND_CUT(level, sqrt(max(level, 0.0F))) ||
                      (uint64_t)largest * count > 0xffffffffU;
  if (answer->is_listed == 0) return;
  uint32_t next = answer->first_listed = add_atomically(listed, count) + 1;
  if (next + count > capacity) return;
  for (int n = 0; n < area; ++n) {
    const uint32_t at = corner + n / width * layout.width + n % width;
    const uint32_t raw = pixel_at(pixels, layout, at);
    if (usable[at] != 0 && claims[at] == 0 && raw <= limit) listed[next++] = raw;
  }
}
