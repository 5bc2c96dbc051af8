#include "harker/formats/images/tiled_detectors.h"

#include <fmt/core.h>

namespace harker {
namespace {

// Adds a part of a flat panel, where it lies on that.
Panel& add_part(const Panel& whole, const Rectangle& area, Detector& detector) {
  Panel& part = detector.panels.emplace_back(whole);
  part.name = fmt::format("Panel{}", detector.panels.size() - 1);
  part.origin = whole.position({area.x0 * whole.pixel_size.x, area.y0 * whole.pixel_size.y});
  part.width = area.width();
  part.height = area.height();
  part.frame_x = area.x0;
  part.frame_y = area.y0;
  return part;
}

}  // namespace

Detector pilatus_12m(const Panel& whole, const Pixels& beam_centre, double distance) {
  constexpr int kRows = 24, kRowHeight = 195, kRowPitch = 212;
  constexpr double kRadius = 250, kFirstAngle = -8.2485, kAnglePitch = 8.344;
  // A row's first pixel from the foot of its normal, in mm, with the beam on its nominal pixel.
  constexpr Millimetres kCorner{184.9, 16.8};
  constexpr Pixels kNominalCentre{1075, 2594};
  const Vec3 axis{(beam_centre.x - kNominalCentre.x) * whole.pixel_size.x,
                  (kNominalCentre.y - beam_centre.y) * whole.pixel_size.y, -distance};
  Detector detector;
  for (int row = 0; row < kRows; ++row) {
    Panel& part = add_part(
        whole, Rectangle{0, 0, whole.width, kRowHeight}.moved(0, row * kRowPitch), detector);
    const double angle = radians(kFirstAngle + row * kAnglePitch);
    part.fast = {-1, 0, 0};
    part.slow = {0, std::sin(angle), -std::cos(angle)};
    part.origin = axis + part.normal() * kRadius - part.fast * kCorner.x - part.slow * kCorner.y;
  }
  return detector;
}

Detector timepix_quad(const Panel& whole, const Pixels& beam_centre) {
  constexpr int kChip = 256;
  // How much wider than plain pixels the wide ones before a position are, in pixels.
  const auto excess = [](double at) {
    double sum = 0;
    for (const int wide : {0, kChip - 1, kChip, 2 * kChip - 1}) {
      sum += 2 * std::clamp(at - wide, 0.0, 1.0);
    }
    return sum;
  };
  Detector detector;
  for (const int y : {1, kChip + 1}) {
    for (const int x : {1, kChip + 1}) {
      Panel& part = add_part(whole, {x, y, x + kChip - 2, y + kChip - 2}, detector);
      part.origin = part.position({(excess(x) - excess(beam_centre.x)) * whole.pixel_size.x,
                                   (excess(y) - excess(beam_centre.y)) * whole.pixel_size.y});
    }
  }
  return detector;
}

Detector hypix_arc(const Panel& whole, int modules) {
  constexpr int kModuleWidth = 385, kGap = 30;
  constexpr double kBend = radians(38);
  Detector detector;
  for (int n = 0; n < modules; ++n) {
    const int x = n * (kModuleWidth + kGap);
    Panel& part = add_part(whole, {x, 0, x + kModuleWidth, whole.height}, detector);
    // An outer module is hinged at the middle of its gap, and leans towards the crystal.
    const double place = n - (modules - 1) / 2.0;
    const double hinge_x = place < 0 ? kModuleWidth + kGap / 2.0 : -kGap / 2.0;
    const Vec3 hinge = part.position({hinge_x * whole.pixel_size.x, 0});
    const Mat3 lean = rotation(whole.slow, -place * kBend);
    part.origin = hinge + lean * (part.origin - hinge);
    part.fast = lean * part.fast;
  }
  return detector;
}

}  // namespace harker
