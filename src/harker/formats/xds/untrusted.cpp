// XDS counts pixels from 1, and has whole numbers at their centres.
#include "harker/formats/xds/untrusted.h"

namespace harker {
namespace {

int row_count(const Panel& panel) { return std::clamp(panel.height, 0, 65535); }

// Masks the pixels of a row from one x to another, both included.
void mask_in_row(int y, double from, double to, Panel& panel) {
  const Rectangle run{nearest_int(from) - 1, y - 1, nearest_int(to), y};
  if (!run.within(panel.bounds()).empty()) panel.masked.push_back(run);
}

void mask_ellipse(const std::vector<double>& r, Panel& panel) {
  for (int y = std::max(nearest_int(r[2]), 1);
       y < std::min(nearest_int(r[3]), row_count(panel) + 1); ++y) {
    const double half = (r[1] - r[0]) / 2 *
                        std::sqrt(std::fmax(1 - square((2 * y - r[2] - r[3]) / (r[3] - r[2])), 0));
    mask_in_row(y, (r[0] + r[1]) / 2 - half, (r[0] + r[1]) / 2 + half, panel);
  }
}

// The quadrilateral is convex, so the lines between all pairs of corners bound it in any order.
void mask_quadrilateral(const std::vector<double>& corners, Panel& panel) {
  for (int y = 1; y <= row_count(panel); ++y) {
    double from = HUGE_VAL, to = -HUGE_VAL;
    for (size_t i = 0; i < corners.size(); i += 2) {
      for (size_t j = 0; j < i; j += 2) {
        const double t = (y - corners[i + 1]) / (corners[j + 1] - corners[i + 1]);
        if (std::isnan(t) || t < 0 || t > 1) continue;
        from = std::min(from, std::lerp(corners[i], corners[j], t));
        to = std::max(to, std::lerp(corners[i], corners[j], t));
      }
    }
    if (from <= to) mask_in_row(y, std::ceil(from), std::floor(to), panel);
  }
}

// The radii are in units of the largest circle about the detector's middle that lies on it.
void mask_outside_ring(const std::vector<double>& radii, Panel& panel) {
  const auto [qx, qy] = panel.pixel_size;
  const double unit = std::min(panel.width * qx, panel.height * qy) / 2,
               middle = (panel.width + 1) / 2.0;
  for (int y = 1; y <= row_count(panel); ++y) {
    const auto half_chord = [&](double radius) {
      const double squared = square(radius * unit) - square((y - (panel.height + 1) / 2.0) * qy);
      return squared > 0 ? std::sqrt(squared) / qx : -1;
    };
    const double inner = half_chord(radii[0]), outer = half_chord(radii[1]);
    if (inner > 0) mask_in_row(y, std::ceil(middle - inner), std::floor(middle + inner), panel);
    mask_in_row(y, 1, std::floor(middle - outer), panel);
    mask_in_row(y, std::ceil(middle + outer), panel.width, panel);
  }
}

}  // namespace

void mask_untrusted(const XdsKeywords& keys, Panel& panel) {
  for (const XdsKeywords::Entry& entry : keys.entries()) {
    if (entry.keyword == "UNTRUSTED_RECTANGLE") {
      // XDS masks only the pixels strictly between the bounds.
      const auto r = keys.numbers(entry, 4);
      panel.masked.push_back(
          {nearest_int(r[0]), nearest_int(r[2]), nearest_int(r[1]) - 1, nearest_int(r[3]) - 1});
    }
    if (entry.keyword == "UNTRUSTED_ELLIPSE") mask_ellipse(keys.numbers(entry, 4), panel);
    if (entry.keyword == "UNTRUSTED_QUADRILATERAL") {
      mask_quadrilateral(keys.numbers(entry, 8), panel);
    }
  }
  if (const auto* entry = keys.find("TRUSTED_REGION")) {
    const auto radii = keys.numbers(*entry, 2);
    if (radii[1] <= std::max(radii[0], 0.0)) throw keys.error(*entry, "leaves no pixel");
    mask_outside_ring(radii, panel);
  }
}

}  // namespace harker
