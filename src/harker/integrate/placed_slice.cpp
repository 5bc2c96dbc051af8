#include "harker/integrate/placed_slice.h"

namespace harker {

std::optional<PlacedSlice> place_slice(const Detector& detector, PeakRegion region,
                                       const Partial& partial, const Prediction& predicted,
                                       ShoeboxSlice& slice) {
  const Panel& panel = detector.panels[predicted.impact.panel];
  region = region.moved(partial.position);
  slice.partiality = partial.partiality;
  slice.dz = partial.frame - 0.5 - predicted.z;
  const PeakEllipse e = region.ellipse();
  slice.peak = Rectangle{e.x0, e.y0, e.x0 + e.width, e.y0 + e.height}.within(panel.bounds());
  if (slice.peak.empty()) return std::nullopt;
  slice.area = region.background_box().within(panel.bounds());
  return PlacedSlice{predicted.impact.panel, &slice, region.table, e,
                     slice.area.moved(panel.frame_x, panel.frame_y)};
}

bool is_on_ring(const Detector& detector, const PixelMask& mask,
                std::span<const float> ring_background, const PeakRegion& region,
                const Prediction& predicted) {
  if (ring_background.empty()) return false;
  float highest = 0;
  for_each_pixel(
      region.moved(predicted.impact.pixels).background_box(),
      detector.panels[predicted.impact.panel], mask.width(),
      [&](int, int, size_t pixel) { highest = std::max(highest, ring_background[pixel]); });
  return highest > 1;
}

std::optional<BackgroundSum> outlier_free_background(const BoxTotals& totals, const Panel& panel) {
  const BackgroundSum all{(totals.sum - panel.pedestal * totals.count) / panel.gain,
                          static_cast<int>(totals.count)};
  const bool has_no_outlier =
      uint64_t{totals.largest} * totals.count <= UINT32_MAX &&
      is_plausible_background((totals.largest - panel.pedestal) / panel.gain, all.mean());
  return has_no_outlier ? std::optional(all) : std::nullopt;
}

}  // namespace harker
