// A reflection's expected counts: the rocking curve's share of each frame, times a learnt
// two-dimensional profile that is centred on that frame's partial.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "harker/integrate/spot_shape.h"
#include "harker/predict/predict.h"

namespace harker {

/// A profile's density over whitened coordinates (see Whitening).
class ProfileTable {
 public:
  static constexpr float kReach = 6;
  static constexpr float kStepsPerUnit = 3;
  static constexpr int kSide = static_cast<int>(2 * kReach * kStepsPerUnit) + 2;
  static constexpr int kNodes = kSide * kSide;

  /// The first of the four nodes around a point, and the point's place among them.
  struct Cell {
    int node = 0;
    float u = 0, v = 0;
  };
  /// The point must be within kReach of the origin.
  static Cell cell_of(float u, float v) {
    const float a = (u + kReach) * kStepsPerUnit;
    const float b = (v + kReach) * kStepsPerUnit;
    const int i = static_cast<int>(a);
    const int j = static_cast<int>(b);
    return {j * kSide + i, a - static_cast<float>(i), b - static_cast<float>(j)};
  }
  static double radius_squared_of(int node) {
    const int i = node % kSide;
    const int j = node / kSide;
    return square(1.0 * i / kStepsPerUnit - kReach) + square(1.0 * j / kStepsPerUnit - kReach);
  }
  static ProfileTable gaussian() {
    ProfileTable table;
    for (int node = 0; node < kNodes; ++node) {
      table.density[node] = static_cast<float>(std::exp(-radius_squared_of(node) / 2) / (2 * kPi));
    }
    return table;
  }

  float at(float u, float v) const {
    const Cell c = cell_of(u, v);
    const float* d = &density[c.node];
    const float below = d[0] + c.u * (d[1] - d[0]);
    const float above = d[kSide] + c.u * (d[kSide + 1] - d[kSide]);
    return below + c.v * (above - below);
  }

  std::array<float, kNodes> density{};
};

/// The pixels of one partial that belong to its peak, and their expected shares.
struct Footprint {
  const ProfileTable* table = nullptr;
  Pixels centre;
  Whitening whitening;
  float radius = 0;
  /// The peak's half-widths, in pixels.
  double half_x = 0, half_y = 0;

  /// The pixels whose centres lie within these half-widths; it may overhang the panel.
  Rectangle box(double x, double y) const {
    const auto edge = [](double at) { return static_cast<int>(std::floor(at + 0.5)); };
    return {edge(centre.x - x), edge(centre.y - y), edge(centre.x + x), edge(centre.y + y)};
  }
  /// With room for a background of about four times the peak's area.
  Rectangle background_box() const { return box(1.4 * half_x + 2, 1.4 * half_y + 2); }

  /// Calls visit(x, y, u, v) for each pixel of the peak, on the panel or not.
  template <class Visit>
  void for_each_pixel(const Visit& visit) const {
    const auto [ux, uy, vx, vy] = whitening;
    // Each row's stretch of the ellipse solves a quadratic, which spares a test for every pixel.
    const float a = ux * ux + vx * vx;
    const float lean = (ux * uy + vx * vy) / a;
    const float narrowing = (uy * uy + vy * vy) / a - lean * lean;
    const float widest = 0.999F * radius * radius / a;
    const Rectangle area = box(half_x, half_y);
    const auto left = static_cast<float>(area.x0 + 0.5 - centre.x);
    for (int y = area.y0; y < area.y1; ++y) {
      const auto dy = static_cast<float>(y + 0.5 - centre.y);
      const float half = std::sqrt(std::max(widest - narrowing * dy * dy, 0.0F));
      const float middle = 1 - left - lean * dy;
      const int end = std::min(static_cast<int>(middle + half), area.width());
      for (int i = static_cast<int>(middle - half); i < end; ++i) {
        const float dx = left + static_cast<float>(i);
        visit(area.x0 + i, y, ux * dx + uy * dy, vx * dx + vy * dy);
      }
    }
  }
};

struct ProfileModel {
  RockingCurve curve;
  /// See PredictOptions.
  double cutoff = 3;
  ShapeField shapes;
  /// The peak's edge, in whitened coordinates.
  double radius = 3.5;
  /// A table for each of zones x zones parts of the detector.
  int zones = 1;
  std::vector<ProfileTable> tables{ProfileTable::gaussian()};
  /// How many spots it was learnt from.
  size_t references = 0;

  int zone_of(const ShapeField::Place& place) const {
    const auto along = [&](double x) {
      return std::clamp(static_cast<int>((x + 1) * zones / 2), 0, zones - 1);
    };
    return along(place[1]) * zones + along(place[0]);
  }

  Footprint footprint(const Prediction& prediction, const Pixels& position) const {
    const ShapeField::Place place = shapes.place_of(prediction.s1);
    const SpotShape shape = shapes.at(prediction.impact.panel, place);
    return {&tables[zone_of(place)],
            {position.x + shape.x, position.y + shape.y},
            shapes.whitening(prediction.impact.panel, shape),
            static_cast<float>(radius),
            radius * std::sqrt(shape.xx),
            radius * std::sqrt(shape.yy)};
  }
};

}  // namespace harker
