// What share of a reflection's intensity a crystal recorded, with the derivatives for
// post-refinement (White 2014, Phil. Trans. R. Soc. B369, 20130330).
#pragma once

#include <array>

#include "harker/stills/still.h"

namespace harker {

/// The logarithms of the scale, of the three parts of the rocking and of the tails' weight; a
/// relative B factor; two tilts about axes across the beam; and a relative shrinking of the cell.
enum PartialityParameter : uint8_t {
  kLogScale,
  kRelativeB,
  kFirstTilt,
  kSecondTilt,
  kShrinking,
  kLogSize,
  kLogMosaicity,
  kLogBandwidth,
  kLogTail,
  kPartialityParameters
};
using PartialityParameters = std::array<double, kPartialityParameters>;

inline Rocking rocking_of(const PartialityParameters& p) {
  return {std::exp(p[kLogSize]), std::exp(p[kLogMosaicity]), std::exp(p[kLogBandwidth])};
}

/// What of an observation's geometry the parameters leave alone.
struct Approach {
  Approach(const StillCrystal& crystal, const Miller& hkl, const Vec3& across, const Vec3& up) {
    const Vec3 r = crystal.basis * hkl.real(), end = crystal.s0 + r;
    const double length = end.length(), k = crystal.s0.length();
    const Vec3 normal = end / length, torque = r.cross(normal);
    s2 = r.length_squared();
    offset = length - k;
    slopes = {torque.dot(across), torque.dot(up), r.dot(normal)};
    levers = Rocking::levers(s2, k);
  }

  double s2, offset;
  /// The offset's, by the tilts and the shrinking.
  Vec3 slopes;
  Vec3 levers;
};

/// The rocking curve is Student's, with a height of 1: Gaussian for a tail of 0, and Lorentzian for
/// 1. Its width, which is a still's Lorentz factor, is applied to the merged intensities.
class PartialityModel {
 public:
  struct Share {
    /// The share is the first times the second.
    double scale, partiality;
    /// The offset, in widths.
    double distance;
  };

  explicit PartialityModel(const PartialityParameters& p)
      : p_(p), squares_(rocking_of(p).squares()), tail_(std::exp(p[kLogTail])) {}

  /// The slopes are those of the share's logarithm.
  Share at(const Approach& a, PartialityParameters* slopes = nullptr) const {
    const double offset =
        a.offset + a.slopes.dot({p_[kFirstTilt], p_[kSecondTilt], p_[kShrinking]});
    const double precision = 1 / a.levers.dot(squares_), x2 = square(offset) * precision;
    const double base = 1 + tail_ * x2, log_base = std::log(base);
    const double power = (1 + tail_) / (2 * tail_);
    if (slopes != nullptr) {
      const double steepness = (1 + tail_) / base * precision;
      const Vec3 moves = a.slopes * (-steepness * offset), widens = a.levers * (steepness * x2);
      *slopes = {1,
                 -a.s2 / 2,
                 moves.x,
                 moves.y,
                 moves.z,
                 widens.x * squares_.x,
                 widens.y * squares_.y,
                 widens.z * squares_.z,
                 log_base / (2 * tail_) - power * tail_ * x2 / base};
    }
    return {std::exp(p_[kLogScale] - p_[kRelativeB] * a.s2 / 2), std::exp(-power * log_base),
            std::sqrt(x2)};
  }

 private:
  PartialityParameters p_;
  Vec3 squares_;
  double tail_;
};

}  // namespace harker
