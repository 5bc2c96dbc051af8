#include "harker/spots/modules.h"

namespace harker {
namespace {

// The chips of one module are up to 3 pixels apart, and the modules of a PILATUS are 7.
constexpr int kMinModuleGap = 5;

// The ends of a panel, and between them the middle of each gap.
template <class IsMasked>
std::vector<int> module_edges(int length, int across, const IsMasked& is_masked) {
  std::vector<int> edges{0};
  for (int line = 0, gap = 0; line < length; ++line) {
    int masked = 0;
    while (masked < across && is_masked(line, masked)) ++masked;
    if (masked < across && gap >= kMinModuleGap && gap < line) edges.push_back(line - gap / 2);
    gap = masked == across ? gap + 1 : 0;
  }
  edges.push_back(length);
  return edges;
}

}  // namespace

std::vector<Module> find_modules(const Panel& panel, const PixelMask& mask) {
  const auto is_masked = [&](int x, int y) {
    return !mask.usable(static_cast<size_t>(y + panel.frame_y) * mask.width() + x + panel.frame_x);
  };
  const std::vector<int> columns = module_edges(panel.width, panel.height, is_masked);
  const std::vector<int> rows =
      module_edges(panel.height, panel.width, [&](int y, int x) { return is_masked(x, y); });
  std::vector<Module> modules;
  for (size_t j = 1; j < rows.size(); ++j) {
    for (size_t i = 1; i < columns.size(); ++i) {
      modules.push_back({{columns[i - 1], rows[j - 1], columns[i], rows[j]}});
    }
  }
  return modules;
}

}  // namespace harker
