#pragma once

namespace harker {

/// The likelihood of a normalised amplitude, given a model's and the variance that the model
/// leaves: Rice's distribution, or Woolfson's if it is centric (Read 1986, Acta Cryst. A42, 140).
struct Rice {
  /// `calculated` has been multiplied by sigma-A.
  Rice(double observed, double calculated, double variance, bool is_centric);

  /// The log-likelihood, less that by Wilson's distribution.
  double gain;
  /// The figure of merit: the mean cosine of the phase's error.
  double merit;
  /// The gain's derivatives.
  double by_calculated, by_variance;
};

}  // namespace harker
