#pragma once

namespace harker {

/// The likelihood of a normalised amplitude Eo, given the model's sigma-A Ec and the variance v
/// that it leaves: Rice's distribution, or Woolfson's if centric (Read 1986, Acta Cryst. A42, 140).
/// Acentric: LLG = ln I0(2 Eo sigma-A Ec / v) - (Eo^2 + (sigma-A Ec)^2) / v - ln v + Eo^2.
struct Rice {
  /// `calculated` has been multiplied by sigma-A.
  Rice(double observed, double calculated, double variance, bool is_centric);

  /// The log-likelihood gain over Wilson's distribution.
  double gain;
  /// The figure of merit: the mean cosine of the phase's error.
  double fom;
  /// The LLG's derivatives by `calculated` and by `variance`.
  double by_calculated, by_variance;
};

}  // namespace harker
