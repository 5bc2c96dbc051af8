// What real crystals and beamlines do, and ideal ones do not. All are for sweeps, and off by
// default.
#pragma once

#include <cmath>

#include "harker/core/vector.h"

namespace harker {

struct SimulatedFlaws {
  /// In degrees: how far a third of the crystal lies from the rest, and a slip half-way through.
  double crack = 0, slip = 0;
  /// The radius on which the crystal circles the rotation axis, in millimetres.
  double off_axis = 0;
  /// The fraction of the crystal that is rotated by 180 degrees about a.
  double twin = 0;
  /// The greatest fraction of the detector's height that a shadow covers, in the scan's second
  /// half.
  double shadow = 0;
  /// Every so many frames, two have only 40% of the beam; and one is a defocused tracking image.
  int dip_period = 0, tracking_period = 0;

  static constexpr double kCrackedFraction = 1.0 / 3;
  Vec3 crack_rotation() const { return Vec3{2, -1, 2} * (radians(crack) / 3); }
  Vec3 slip_rotation() const { return Vec3{-1, 2, 2} * (radians(slip) / 3); }
  double flux_on(int number) const {
    return dip_period > 0 && (number + dip_period / 2) % dip_period < 2 ? 0.4 : 1;
  }
  bool is_tracking_frame(int number) const {
    return tracking_period > 0 && number % tracking_period == 0;
  }
  /// The position in the scan and in the frame's height both run from 0 to 1.
  bool hides(double progress, double height) const {
    return height < shadow * (1 - square((progress - 0.75) / 0.25));
  }
};

}  // namespace harker
