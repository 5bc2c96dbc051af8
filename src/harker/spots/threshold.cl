// The dispersion threshold on a device, with one group for each tile.
#include "harker/experiment/pixel_math.h"
#include "harker/spots/threshold_rule.h"

HK_INTEGER(kWindow, 2 * kWindowReach + 1);
HK_INTEGER(kHaloWidth, kTileWidth + 2 * kWindowReach);
HK_INTEGER(kHaloHeight, kTileHeight + 2 * kWindowReach);
// A usable pixel is held as its value plus this, so that one sum of a window's row counts them too.
HK_INTEGER(kCountShift, 28);
HK_INTEGER(kValueMask, (1 << kCountShift) - 1);

// found[0].place counts the strong pixels, past the capacity too; they follow in any order.
HK_KERNEL void threshold_tiles(FrameLayout layout, float sigma_strong, float sigma_background,
                               HK_GLOBAL const PanelTile* tiles,
                               HK_GLOBAL const PanelPixels* panels, HK_GLOBAL const uint8_t* usable,
                               HK_GLOBAL const uint8_t* pixels, uint32_t capacity,
                               HK_GLOBAL FoundPixel* found) {
  HK_SHARED uint32_t values[kHaloHeight * kHaloWidth];
  HK_SHARED uint32_t row_sums[kHaloHeight * kTileWidth];
  const PanelTile tile = tiles[HK_GROUP_ID];
  const PanelPixels panel = panels[tile.panel];
  const uint32_t limit = limit_of(panel, layout);
  const ThresholdRule rule = {sigma_strong, sigma_background, panel.gain};

  for (int i = HK_LOCAL_ID; i < kHaloHeight * kHaloWidth; i += HK_LOCAL_SIZE) {
    const int x = tile.x + i % kHaloWidth - kWindowReach;
    const int y = tile.y + i / kHaloWidth - kWindowReach;
    uint32_t held = 0;
    if (x >= 0 && y >= 0 && x < panel.width && y < panel.height) {
      const uint32_t at = (panel.y + y) * layout.width + panel.x + x;
      const uint32_t raw = pixel_at(pixels, layout, at);
      const uint32_t value = max(raw, panel.whole_pedestal) - panel.whole_pedestal;
      if (usable[at] != 0 && raw <= limit) {
        held = min(value, (uint32_t)kLargestThresholdValue) + (1 << kCountShift);
      }
    }
    values[i] = held;
  }
  HK_BARRIER();

  for (int i = HK_LOCAL_ID; i < kHaloHeight * kTileWidth; i += HK_LOCAL_SIZE) {
    uint32_t sum = 0;
    for (int u = 0; u < kWindow; ++u) sum += values[i / kTileWidth * kHaloWidth + i % kTileWidth + u];
    row_sums[i] = sum;
  }
  HK_BARRIER();

  for (int i = HK_LOCAL_ID; i < kTileHeight * kTileWidth; i += HK_LOCAL_SIZE) {
    const int corner = i / kTileWidth * kHaloWidth + i % kTileWidth;
    const uint32_t held = values[corner + kWindowReach * (kHaloWidth + 1)];
    const int32_t value = held & kValueMask;
    if (value == 0) continue;
    int32_t count = 0;
    int32_t sum = 0;
    for (int v = 0; v < kWindow; ++v) {
      count += row_sums[i + v * kTileWidth] >> kCountShift;
      sum += row_sums[i + v * kTileWidth] & kValueMask;
    }
    if (!stands_out(rule, value, count, sum)) continue;
    int64_t squares = 0;
    for (int v = 0; v < kWindow; ++v) {
      for (int u = 0; u < kWindow; ++u) {
        const int64_t other = values[corner + v * kHaloWidth + u] & kValueMask;
        squares += other * other;
      }
    }
    if (!is_dispersed(rule, count, sum, squares)) continue;
    const uint32_t slot = atomic_add_u32(&found->place, 1);
    const uint32_t place = (uint32_t)(tile.y + i / kTileWidth) << 16 | (tile.x + i % kTileWidth);
    const FoundPixel pixel = {(uint32_t)tile.panel, place, (uint32_t)value};
    if (slot < capacity) found[slot + 1] = pixel;
  }
}
