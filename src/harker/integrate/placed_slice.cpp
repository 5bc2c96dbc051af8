#include "harker/integrate/placed_slice.h"

namespace harker {

std::optional<PlacedSlice> place_slice(const Detector& detector, Footprint footprint,
                                       const Partial& partial, const Prediction& predicted,
                                       Slice& slice) {
  const Panel& panel = detector.panels[predicted.impact.panel];

  footprint.centre = {footprint.centre.x + partial.position.x,
                      footprint.centre.y + partial.position.y};
  slice.partiality = partial.partiality;
  slice.dz = partial.frame - 0.5 - predicted.z;
  const PeakEllipse e = footprint.ellipse();
  slice.peak = Rectangle{e.x0, e.y0, e.x0 + e.width, e.y0 + e.height}.within(panel.bounds());
  if (slice.peak.empty()) return std::nullopt;
  slice.area = footprint.background_box().within(panel.bounds());
  return PlacedSlice{predicted.impact.panel, &slice, footprint.table, e,
                     slice.area.moved(panel.frame_x, panel.frame_y)};
}

std::optional<BackgroundSum> plain_background(const BoxTotals& totals, const Panel& panel) {
  const BackgroundSum all{(totals.sum - panel.pedestal * totals.count) / panel.gain,
                          static_cast<int>(totals.count)};
  const bool is_plain =
      uint64_t{totals.largest} * totals.count <= UINT32_MAX &&
      is_plausible_background((totals.largest - panel.pedestal) / panel.gain, all.mean());
  return is_plain ? std::optional(all) : std::nullopt;
}

}  // namespace harker
