#include "harker/formats/images/header_geometry.h"

#include <fmt/core.h>

#include <map>

namespace harker {

void swing_detector(double two_theta, SweepHeader& header) {
  header.experiment.detector.move(rotation({1, 0, 0}, radians(two_theta)), {}, {});
  header.notes.push_back(
      fmt::format("The detector is taken to be swung by {} degrees about 1,0,0.", two_theta));
}

// A run of masked pixels that lies right under an equal one makes that rectangle taller.
void mask_where(Panel& panel, const std::function<bool(int, int)>& is_masked) {
  std::map<std::pair<int, int>, size_t> latest;
  for (int y = 0; y < panel.height; ++y) {
    for (int x = 0; x < panel.width; ++x) {
      const int start = x;
      while (x < panel.width && is_masked(x, y)) ++x;
      if (x == start) continue;
      const auto above = latest.find({start, x});
      if (above != latest.end() && panel.masked[above->second].y1 == y) {
        ++panel.masked[above->second].y1;
      } else {
        latest[{start, x}] = panel.masked.size();
        panel.masked.push_back({start, y, x, y + 1});
      }
    }
  }
}

}  // namespace harker
