// What the readers of image headers share in building a detector and a goniometer.
#pragma once

#include <functional>

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Panel::trusted_max where a header gives no saturation value: 2^31 - 3, since detectors use the
/// two highest values as markers.
inline constexpr double kNoSaturationLimit = 2147483645;

/// Stills whose detector distances differ by up to this fraction may share one geometry. The
/// difference then counts as part of the spread of the cells.
inline constexpr double kStillDistanceTolerance = 0.002;

/// The frames of one sweep differ in wavelength by less than this fraction, which is more than a
/// monochromator's readings vary by.
inline constexpr double kSweepWavelengthTolerance = 0.001;

/// One link in a chain of imgCIF axes or NeXus transformations, in the imgCIF frame.
struct ChainAxis {
  bool is_rotation = false;
  /// The direction is of unit length, or zero. The offset is in millimetres.
  Vec3 direction, offset;
  /// The axis's position at the start of the scan, in radians or millimetres.
  double setting = 0;

  /// Carries a direction, or a point, from this axis's frame to that of the axis it depends on.
  Vec3 rotate(const Vec3& v) const { return is_rotation ? rotation(direction, setting) * v : v; }
  Vec3 move(const Vec3& point) const {
    return rotate(point) + offset + (is_rotation ? Vec3() : direction * setting);
  }
};

/// Sets the goniometer and the scan's angles from rotation axes that run from the crystal to the
/// base. The scanned axis is the one with the largest width_of(axis), in radians per frame.
/// There must be at least one axis.
template <class Axis>
void set_goniometer(const std::vector<Axis>& axes, const auto& width_of, Experiment& experiment) {
  const auto scanned =
      std::ranges::max_element(axes, {}, [&](const Axis& a) { return std::abs(width_of(a)); });
  std::vector<GoniometerAxis> stack;
  stack.reserve(axes.size());
  for (const Axis& axis : axes) stack.push_back({axis.direction, axis.setting});
  experiment.goniometer = stack_of_axes(stack, scanned - axes.begin());
  experiment.scan.start = scanned->setting;
  experiment.scan.width = width_of(*scanned);
}

/// Swings the detector by 2 theta, in degrees, and notes that the axis is assumed to be 1,0,0.
void swing_detector(double two_theta, SweepHeader& header);

/// Adds the pixels for which is_masked(x, y) holds to Panel::masked, as rectangles.
void mask_where(Panel& panel, const std::function<bool(int, int)>& is_masked);

}  // namespace harker
