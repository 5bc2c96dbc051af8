// The partiality and scale of a still's reflection, with the derivatives for post-refinement (White
// 2014, Phil. Trans. R. Soc. B369, 20130330).
#pragma once

#include <array>

#include "harker/stills/still.h"

namespace harker {

/// A crystal's parameters: the logarithm of its scale; its relative B factor in A^2; two tilts
/// about axes across the beam, in radians; a relative shrinkage of its cell; and the logarithms of
/// the three parts of its Rocking and of the tails' weight.
enum PartialityParameter : uint8_t {
  kLogScale,
  kRelativeB,
  kFirstTilt,
  kSecondTilt,
  kCellShrinkage,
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

/// The part of an observation's geometry that does not depend on the parameters.
struct PartialityGeometry {
  PartialityGeometry(const StillCrystal& crystal, const Miller& hkl, const Vec3& across,
                     const Vec3& up) {
    const Vec3 r = crystal.basis * hkl.real(), end = crystal.s0 + r;
    const double length = end.length(), k = crystal.s0.length();
    const Vec3 normal = end / length, torque = r.cross(normal);
    s2 = r.length_squared();
    excitation_error = length - k;
    derivatives = {torque.dot(across), torque.dot(up), r.dot(normal)};
    coefficients = Rocking::coefficients(s2, k);
  }

  /// 1/d^2, and the excitation error in 1/A.
  double s2, excitation_error;
  /// The excitation error's derivatives by the two tilts and the shrinkage.
  Vec3 derivatives;
  /// See Rocking::coefficients.
  Vec3 coefficients;
};

/// The rocking curve is Student's, with a height of 1: p = (1 + t x^2)^(-(1 + t) / 2t) for an
/// excitation error of x widths. It is Gaussian for a tail t of 0, and Lorentzian for 1. Its width,
/// which is a still's Lorentz factor, is applied to the merged intensities.
class PartialityModel {
 public:
  struct Factors {
    /// The expected observation is scale * partiality * I, where scale = G exp(-B s^2 / 2).
    double scale, partiality;
    /// The excitation error's magnitude, in widths.
    double distance;
  };

  explicit PartialityModel(const PartialityParameters& p)
      : p_(p), squares_(rocking_of(p).squares()), tail_(std::exp(p[kLogTail])) {}

  /// The derivatives are those of log(scale * partiality).
  Factors at(const PartialityGeometry& a, PartialityParameters* derivatives = nullptr) const {
    const double excitation_error =
        a.excitation_error +
        a.derivatives.dot({p_[kFirstTilt], p_[kSecondTilt], p_[kCellShrinkage]});
    const double precision = 1 / a.coefficients.dot(squares_),
                 x2 = square(excitation_error) * precision;
    const double base = 1 + tail_ * x2, log_base = std::log(base);
    const double power = (1 + tail_) / (2 * tail_);
    if (derivatives != nullptr) {
      const double steepness = (1 + tail_) / base * precision;
      const Vec3 by_geometry = a.derivatives * (-steepness * excitation_error),
                 by_width = a.coefficients * (steepness * x2);
      *derivatives = {1,
                      -a.s2 / 2,
                      by_geometry.x,
                      by_geometry.y,
                      by_geometry.z,
                      by_width.x * squares_.x,
                      by_width.y * squares_.y,
                      by_width.z * squares_.z,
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
