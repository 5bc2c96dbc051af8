#pragma once

#include <span>
#include <vector>

#include "harker/core/least_squares.h"
#include "harker/core/spline.h"
#include "harker/scale/observations.h"

namespace harker {

/// For each sweep, ln(scale) = C(z) - B(z) / (2 d^2) + A(ray) + k ln(flux): splines over the scan,
/// and spherical harmonics for absorption (Evans 2006, Acta Cryst. D62, 72; Blessing 1995, Acta
/// Cryst. A51, 33). The power k is 1 if the background follows the beam, and 0 if the reflections
/// do not bear it out. Each end of the scan adds a multiple of the fraction that it cuts off a
/// reflection, which post-refines the partialities there. It is linear in its parameters.
class ScaleModel {
 public:
  /// The splines have fewer knots where observations are few.
  ScaleModel(const std::vector<Sweep>& sweeps, std::span<const Observation> observations);

  int size() const { return static_cast<int>(start_.size()); }
  /// Each sweep's first parameter, and then their number.
  std::vector<int> sweep_firsts() const;
  const Restraints& restraints() const { return restraints_; }
  /// The derivatives of the observation's ln(scale).
  void derivatives(const Observation& observation, std::vector<Term>& terms) const;

  /// The starting parameters, which give every sweep the same mean intensity. A sweep with few
  /// reflections in common with the others is restrained to stay near them.
  const std::vector<double>& start() const { return start_; }
  /// Makes the mean C and the lowest B zero, since only their differences are determined.
  void normalise(std::span<double> parameters) const;
  /// exp(C(z)) and B(z) of a sweep.
  std::pair<double, double> scale_and_b(std::span<const double> parameters, size_t sweep,
                                        double z) const;
  double flux_power(std::span<const double> parameters, size_t sweep) const {
    return parameters[sweeps_[sweep].flux_power()];
  }

 private:
  struct SweepModel {
    SplineBasis scale, decay;
    int first_scale = 0, first_decay = 0, first_harmonic = 0, degree = 0;

    int flux_power() const { return first_harmonic + degree * (degree + 2); }
  };

  std::vector<SweepModel> sweeps_;
  std::vector<double> start_;
  Restraints restraints_;
};

/// The real spherical harmonics of degrees 1 to `degree` at a unit vector, each with a mean square
/// of 1 over the sphere. The degree is at most 6.
std::array<double, 48> spherical_harmonics(const Vec3& direction, int degree);

}  // namespace harker
