// The profile model. A reflection's expected counts are its partiality on each frame, from the
// rocking curve, times a two-dimensional reference profile that is centred on that frame's partial.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "harker/integrate/mosaic_model.h"
#include "harker/integrate/peak_math.h"
#include "harker/integrate/shoebox_slice.h"
#include "harker/integrate/spot_shape.h"
#include "harker/predict/predict.h"

namespace harker {

/// A reference profile: a table of density over whitened coordinates (see Whitening).
class ReferenceProfile {
 public:
  static constexpr float kReach = kProfileReach;
  static constexpr int kNodes = kProfileSide * kProfileSide;

  static double radius_squared_of(int node) {
    const int i = node % kProfileSide;
    const int j = node / kProfileSide;
    return square(1.0 * i / kProfileSteps - kReach) + square(1.0 * j / kProfileSteps - kReach);
  }
  static ReferenceProfile gaussian() {
    ReferenceProfile table;
    for (int node = 0; node < kNodes; ++node) {
      table.density[node] = static_cast<float>(std::exp(-radius_squared_of(node) / 2) / (2 * kPi));
    }
    return table;
  }

  /// The point must be within kReach of the origin.
  float at(float u, float v) const { return profile_at(density.data(), u, v); }

  std::array<float, kNodes> density{};
};

/// A partial's peak (or foreground) region: an ellipse of pixels, with the reference profile over
/// it.
struct PeakRegion {
  const ReferenceProfile* table = nullptr;
  Pixels centre;
  Whitening whitening;
  float radius = 0;
  /// The peak's half-widths, in pixels.
  double half_x = 0, half_y = 0;

  PeakRegion moved(const Pixels& by) const {
    PeakRegion region = *this;
    region.centre = {centre.x + by.x, centre.y + by.y};
    return region;
  }

  /// The pixels whose centres lie within these half-widths; it may overhang the panel.
  Rectangle box(double x, double y) const {
    // Truncation is much quicker than floor() on the baseline instruction set.
    constexpr int kLift = 1 << 24;
    const auto edge = [](double at) { return static_cast<int>(at + (kLift + 0.5)) - kLift; };
    return {edge(centre.x - x), edge(centre.y - y), edge(centre.x + x), edge(centre.y + y)};
  }
  /// The slice's whole box, which leaves a rim of background around the peak.
  Rectangle background_box() const { return box(1.4 * half_x + 2, 1.4 * half_y + 2); }

  /// The capacity that a ShoeboxSlice needs, wherever the centre lies.
  int capacity() const {
    const auto side = [](double half) { return static_cast<int>(2 * half + 1.001); };
    return (side(half_x) * side(half_y) + kPeakLanes - 1) / kPeakLanes * kPeakLanes;
  }

  PeakEllipse ellipse() const {
    const auto [ux, uy, vx, vy] = whitening;
    const Rectangle area = box(half_x, half_y);
    return {area.x0,
            area.y0,
            area.width(),
            area.height(),
            static_cast<float>(area.x0 + 0.5 - centre.x),
            static_cast<float>(area.y0 + 0.5 - centre.y),
            ux,
            uy,
            vx,
            vy,
            0.999F * radius * radius};
  }

  /// Calls visit(x, y, u, v) for each pixel of the peak, on the panel or not.
  template <class Visit>
  void for_each_pixel(const Visit& visit) const {
    const PeakEllipse e = ellipse();
    for (int j = 0; j < e.height; ++j) {
      for (int i = 0; i < e.width; ++i) {
        if (const PeakPoint p = peak_point(e, i, j); p.is_inside) {
          visit(e.x0 + i, e.y0 + j, p.u, p.v);
        }
      }
    }
  }
};

struct ProfileModel {
  RockingCurve curve;
  /// A shoebox spans this many of the curve's widths on each side of its centre.
  double cutoff = 3;
  MosaicModel mosaic;
  SpotShapeModel shapes;
  /// The peak region's radius, in standard deviations.
  double radius = 3.5;
  /// The detector is divided into zones x zones parts, each with a reference profile.
  int zones = 1;
  std::vector<ReferenceProfile> tables{ReferenceProfile::gaussian()};
  /// The number of reference spots that the model was learnt from.
  size_t references = 0;

  int zone_of(const SpotShapeModel::Position& where) const {
    const auto along = [&](double x) {
      return std::clamp(static_cast<int>((x + 1) * zones / 2), 0, zones - 1);
    };
    return along(where[1]) * zones + along(where[0]);
  }

  /// A prediction with this model's sigma_z in place of its own.
  Prediction with_width(Prediction p, const Experiment& experiment) const {
    p.sigma_z = static_cast<float>(curve.width(p.d, experiment.beam) * mosaic.width_factor(p) /
                                   (std::abs(p.zeta) * experiment.scan.width));
    return p;
  }

  /// What may streak a spot: the outline of a long crystal (6), the mosaic spread along the powder
  /// ring at one angle and over one frame, and a steady growth along the scan.
  SpotShapeModel::Streaks streaks_of(const Prediction& prediction) const;

  SpotShape shape_of(const Prediction& prediction, const SpotShapeModel::Position& where) const {
    if (!shapes.has_streaks()) return shapes.at(prediction.impact.panel, where);
    const SpotShapeModel::Streaks streaks = streaks_of(prediction);
    return shapes.at(prediction.impact.panel, where, &streaks);
  }
  SpotShape shape_of(const Prediction& prediction) const {
    return shape_of(prediction, shapes.position_of(prediction.s1));
  }

  PeakRegion peak_region(const Prediction& prediction, const Pixels& position) const {
    const SpotShapeModel::Position where = shapes.position_of(prediction.s1);
    const SpotShape shape = shape_of(prediction, where);
    return {&tables[zone_of(where)],
            {position.x + shape.x, position.y + shape.y},
            shapes.whitening(prediction.impact.panel, shape),
            static_cast<float>(radius),
            radius * std::sqrt(shape.xx),
            radius * std::sqrt(shape.yy)};
  }
};

}  // namespace harker
