#include "harker/experiment/device_frame.h"

namespace harker {

void FrameSource::send(int number, DeviceFrame& frame) const {
  read(number, frame.on_host);
  frame.upload(frame.on_host);
}

void DeviceFrame::upload(const Frame& frame) {
  frame.visit([&]<class Pixel>(const Pixel* values) {
    layout = {frame.width(), sizeof(Pixel) == 4 ? 1 : 0};
    pixels = stored.send({reinterpret_cast<const uint8_t*>(values), frame.size() * sizeof(Pixel)});
  });
  was_packed = false;
}

DeviceDetector::DeviceDetector(const Queue& queue, const Detector& detector, const PixelMask& mask)
    : device_memory(queue.device().memory_budget()) {
  std::vector<PanelPixels> table;
  table.reserve(detector.panels.size());
  for (const Panel& p : detector.panels) {
    table.push_back({p.frame_x, p.frame_y, p.width, p.height, trusted_limit<uint16_t>(p),
                     trusted_limit<uint32_t>(p), static_cast<uint32_t>(std::max(p.pedestal, 0.0)),
                     static_cast<float>(p.pedestal), static_cast<float>(p.gain),
                     static_cast<float>(1 / p.gain)});
  }
  panels.assign(queue, table);
  usable.assign(queue, {mask.data(), mask.size()});
}

size_t DeviceDetector::room_for(size_t bytes_per_pixel) const {
  return std::max<size_t>(device_memory / 2 / (bytes_per_pixel * usable.span().size), 2);
}

}  // namespace harker
