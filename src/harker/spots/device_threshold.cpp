#include "harker/spots/device_threshold.h"

namespace harker {

extern const Program threshold_program;

DeviceThreshold::DeviceThreshold(const Device& device, const Detector& detector,
                                 const PixelMask& mask, const ThresholdRule& rule,
                                 size_t first_capacity)
    : queue_(device),
      detector_(queue_, detector, mask),
      rule_(rule),
      first_capacity_(first_capacity) {
  std::vector<PanelTile> tiles;
  for (int p = 0; p < std::ssize(detector.panels); ++p) {
    for (int y = 0; y < detector.panels[p].height; y += kTileHeight) {
      for (int x = 0; x < detector.panels[p].width; x += kTileWidth) tiles.push_back({p, x, y});
    }
  }
  tiles_.assign(queue_, tiles);
}

void DeviceThreshold::start(Lane& lane) const {
  const DeviceFrame& frame = lane.frame;
  const auto found = lane.found.reserve(lane.capacity + 1);
  frame.queue.zero(found.first(1));
  frame.queue.launch({threshold_program, "threshold_tiles"},
                     {tiles_.span().size, queue_.device().info().group_size}, frame.layout,
                     rule_.sigma_strong, rule_.sigma_background, tiles_.span(),
                     detector_.panels.span(), detector_.usable.span(), frame.pixels,
                     static_cast<uint32_t>(lane.capacity), found);
  lane.found.fetch();
}

void DeviceThreshold::finish(Lane& lane, const Receiver& receive) const {
  const std::optional<int> number = std::exchange(lane.number, std::nullopt);
  if (!number) return;
  const size_t count = lane.found.read()[0].place;
  if (lane.frame.is_damaged()) return;
  if (count > lane.capacity) {
    lane.capacity = count + count / 2;
    start(lane);
  }
  std::vector<std::vector<StrongPixel>> strong(detector_.panels.span().size);
  for (const FoundPixel& pixel : lane.found.read().subspan(1, count)) {
    strong[pixel.panel].push_back({static_cast<uint16_t>(pixel.place),
                                   static_cast<uint16_t>(pixel.place >> 16), pixel.value});
  }
  for (auto& pixels : strong) {
    std::ranges::sort(pixels, {}, [](const StrongPixel& p) { return uint32_t{p.y} << 16 | p.x; });
  }
  receive(*number, std::move(strong));
}

bool DeviceThreshold::run(const SweepFrames& frames, FrameRange range, const Receiver& receive) {
  return lanes_.use([&](auto& lanes) {
    const auto lane_of = [&](int number) -> Lane& {
      auto& lane = lanes[number & 1];
      return lane ? *lane : lane.emplace(queue_.device(), first_capacity_);
    };
    for (int number = range.first; number <= range.last + 1; ++number) {
      if (Lane& lane = lane_of(number); number <= range.last && frames.send(number, lane.frame)) {
        start(lane);
        lane.number = number;
      }
      finish(lane_of(number - 1), receive);
    }
  });
}

}  // namespace harker
