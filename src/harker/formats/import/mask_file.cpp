#include "harker/formats/import/mask_file.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/import/image_formats.h"

namespace harker {
namespace {

// A DIALS mask is a Python pickle with one array for each panel, whose pixels are stored as the
// characters '1' (usable) and '0'. Only those runs of characters are read: nothing is unpickled.
void apply_dials_mask(const std::filesystem::path& path, std::string_view rest,
                      Detector& detector) {
  // The count before a run takes a few bytes, which may themselves be such characters.
  constexpr size_t kCountBytes = 4;
  for (Panel& panel : detector.panels) {
    const size_t size = size_t{1} * panel.width * panel.height;
    size_t length = 0;
    while (length < size && !rest.empty()) {
      rest.remove_prefix(length);
      rest.remove_prefix(std::min(rest.find_first_of("01"), rest.size()));
      length = std::min(rest.find_first_not_of("01"), rest.size());
    }
    if (length < size || length > size + kCountBytes) {
      throw InputError(path, fmt::format("it has no mask for a panel of {} x {} pixels",
                                         panel.width, panel.height));
    }
    const std::string_view flags = rest.substr(length - size, size);
    mask_where(panel, [&](int x, int y) { return flags[size_t{1} * y * panel.width + x] == '0'; });
    rest.remove_prefix(length);
  }
}

}  // namespace

void apply_mask_file(const std::filesystem::path& path, Detector& detector) {
  const Bytes content = read_bytes(path);
  if (as_text(content).substr(0, 100).find("scitbx_array_family") != std::string_view::npos) {
    apply_dials_mask(path, as_text(content), detector);
    return;
  }
  Frame frame;
  frame_format_of(path, content).read_pixels(path, content, 0, frame);
  Rectangle needed;
  for (const Panel& panel : detector.panels) needed = needed.joined(panel.in_frame());
  if (needed.x0 < 0 || needed.y0 < 0 || needed.x1 != frame.width() || needed.y1 != frame.height()) {
    throw InputError(path, fmt::format("the mask has {} x {} pixels, and the detector {} x {}",
                                       frame.width(), frame.height(), needed.x1, needed.y1));
  }
  for (Panel& panel : detector.panels) {
    mask_where(panel, [&](int x, int y) {
      return frame[size_t{1} * (y + panel.frame_y) * frame.width() + x + panel.frame_x] != 0;
    });
  }
}

}  // namespace harker
