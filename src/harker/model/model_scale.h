#pragma once

#include "harker/core/least_squares.h"
#include "harker/core/spline.h"
#include "harker/model/grid.h"
#include "harker/model/observed.h"

namespace harker {

/// Scales a model's structure factors to the data, with flat bulk solvent:
/// F_model = k(s) exp(-s.B s / 4) (F_atoms + k_sol exp(-B_sol s^2 / 4) F_mask),
/// where s = 1/d, ln k is a spline in s^2, and the anisotropic B has no trace.
class ModelScale {
 public:
  explicit ModelScale(const Observed& observed);

  /// Fits the parameters by least squares on the working set's amplitudes, starting from the last
  /// fit. `mask` is empty if there is no bulk solvent.
  void fit(std::span<const Amplitude> rows, std::span<const Complex> atoms,
           std::span<const Complex> mask);

  double anisotropic(const Amplitude& a) const { return std::exp(-a.s.dot(anisotropy_ * a.s) / 4); }
  double overall(const Amplitude& a) const;
  double solvent(const Amplitude& a) const {
    return k_solvent() * std::exp(-b_solvent() * a.s2 / 4);
  }

  double k_solvent() const { return x_[x_.size() - 2]; }
  double b_solvent() const { return x_.back(); }
  const Mat3& anisotropy() const { return anisotropy_; }
  /// The overall B, in A^2, that the atoms' B factors lack; from the slope of ln k against s^2.
  double missing_b(std::span<const Amplitude> rows) const;

 private:
  struct Data;
  void start(const Data& data);
  void set(std::vector<double> x);
  double cost(const Data& data) const;
  NormalEquations linearise(const Data& data) const;
  double log_scale(double s2) const { return spline_.value_at(s2, x_); }

  SplineBasis spline_;
  std::vector<Mat3> basis_;
  /// The parameters: the spline's coefficients, the tensor's, k_sol and B_sol.
  std::vector<double> x_;
  Mat3 anisotropy_;
  bool is_started_ = false;
};

}  // namespace harker
