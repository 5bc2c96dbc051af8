#include "harker/integrate/device_slices.h"

namespace harker {

extern const Program slices_program;

DeviceSlices::DeviceSlices(const Device& device, const Detector& detector,
                           const ProfileModel& model, const PixelMask& mask, size_t first_capacity)
    : queue_(device),
      detector_(detector),
      model_(model),
      on_device_(queue_, detector, mask),
      first_capacity_(first_capacity) {
  tables_.assign(queue_, model.tables);
}

DeviceSpan<SliceRequest> DeviceSlices::send_requests(Lane& lane,
                                                     std::span<const PlacedSlice> placed) const {
  SliceRequest* next = lane.requests.write(placed.size()).data();
  lane.first_values.assign(1, 0);
  for (const PlacedSlice& p : placed) {
    const auto size = static_cast<uint32_t>(p.slice->size());
    *next++ = {p.ellipse,
               p.panel,
               static_cast<int32_t>(p.table - model_.tables.data()),
               p.area.x0,
               p.area.y0,
               p.area.x1,
               p.area.y1,
               static_cast<float>(p.slice->partiality),
               lane.first_values.back(),
               size};
    lane.first_values.push_back(lane.first_values.back() + 2 * size);
  }
  return lane.requests.send();
}

void DeviceSlices::take_backgrounds(Lane& lane, DeviceSpan<SliceRequest> requests) const {
  const DeviceFrame& frame = lane.frame;
  const auto listed = lane.listed.reserve(lane.capacity);
  frame.queue.zero(listed.first(1));
  frame.queue.launch({slices_program, "take_backgrounds"},
                     {requests.size, queue_.device().info().subgroup_size}, frame.layout, requests,
                     on_device_.panels.span(), on_device_.usable.span(), frame.pixels,
                     lane.claims.span(), static_cast<uint32_t>(listed.size), listed,
                     lane.slice_totals.reserve(requests.size));
  lane.slice_totals.fetch();
  lane.listed.fetch();
}

void DeviceSlices::fill_slices(const Lane& lane, std::span<const PlacedSlice> placed) const {
  const auto peaks = lane.peaks.read();
  const auto slice_totals = lane.slice_totals.read();
  const auto listed = lane.listed.read();
  std::vector<float> background;
  for (size_t i = 0; i < placed.size(); ++i) {
    const SliceTotals& totals = slice_totals[i];
    const Panel& panel = detector_.panels[placed[i].panel];
    ShoeboxSlice& slice = *placed[i].slice;
    if (slice.values == nullptr) continue;
    const float* const values = &peaks[lane.first_values[i]];
    std::fill(std::copy_n(values, slice.size(), slice.profile()), slice.counts(), 0.0F);
    std::fill(std::copy_n(values + slice.size(), slice.size(), slice.counts()),
              slice.ring_background(), 0.0F);
    slice.is_overloaded = totals.is_overloaded != 0;
    if (const auto plain = outlier_free_background(
            {static_cast<uint32_t>(totals.sum), totals.count, totals.largest}, panel)) {
      slice.background = *plain;
      continue;
    }
    if (totals.is_listed == 0) throw DeviceFault("its arithmetic is too rough for backgrounds");
    background.clear();
    for (const uint32_t stored : listed.subspan(totals.first_listed, totals.count)) {
      background.push_back(counts_of(stored, panel));
    }
    slice.background = robust_background(background);
  }
}

DeviceSlices::Outcome DeviceSlices::read(const SweepFrames& frames, int number,
                                         const Place& place) {
  Outcome outcome = Outcome::no_memory;
  const auto work = [&](Lane& lane) {
    outcome = read_in(lane, frames, number, place) ? Outcome::read : Outcome::faulty_frame;
  };
  lanes_.use(work, queue_.device(), first_capacity_);
  return outcome;
}

bool DeviceSlices::read_in(Lane& lane, const SweepFrames& frames, int number,
                           const Place& place) const {
  const DeviceFrame& frame = lane.frame;
  if (!frames.send(number, lane.frame)) return false;
  const Queue& queue = frame.queue;
  const auto claims = lane.claims.zeros(queue, on_device_.usable.span().size);

  const std::span<const PlacedSlice> placed = place();
  const auto requests = send_requests(lane, placed);
  const auto peaks = lane.peaks.reserve(lane.first_values.back());
  queue.for_each({slices_program, "claim_peaks"}, placed.size(), frame.layout, requests,
                 on_device_.panels.span(), tables_.span(), claims, peaks);
  queue.for_each({slices_program, "take_peaks"}, placed.size(), frame.layout, requests,
                 on_device_.panels.span(), on_device_.usable.span(), frame.pixels, claims, peaks,
                 lane.slice_totals.reserve(placed.size()));
  take_backgrounds(lane, requests);
  lane.peaks.fetch();
  if (const size_t wanted = lane.listed.read()[0] + size_t{1}; wanted > lane.capacity) {
    lane.capacity = wanted + wanted / 2;
    take_backgrounds(lane, requests);
  }
  if (frame.is_damaged()) return false;
  fill_slices(lane, placed);
  return true;
}

}  // namespace harker
