#include "harker/integrate/placed_slice.h"

namespace harker {

std::optional<PlacedSlice> place_slice(const Detector& detector, const ProfileModel& model,
                                       const PartialCutter& cutter, const Prediction& predicted,
                                       int number, Slice& slice) {
  const Panel& panel = detector.panels[predicted.impact.panel];
  const Partial partial = cutter.on_frame(predicted, number);
  const Footprint footprint = model.footprint(predicted, partial.position);
  slice.partiality = partial.partiality;
  slice.dz = number - 0.5 - predicted.z;
  slice.area = footprint.background_box().within(panel.bounds());
  if (slice.area.empty()) return std::nullopt;
  return PlacedSlice{predicted.impact.panel,
                     &slice,
                     footprint,
                     static_cast<float>(predicted.impact.pixels.x - 0.5),
                     static_cast<float>(predicted.impact.pixels.y - 0.5),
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
