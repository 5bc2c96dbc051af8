#pragma once

#include <functional>
#include <span>
#include <vector>

namespace harker {

struct Minimisation {
  /// Returns the value at x and fills the gradient, which comes zeroed.
  std::function<double(std::span<const double> x, std::span<double> gradient)> evaluate;
  /// Multiplies a gradient by an estimate of the inverse Hessian, which turns it into a step.
  std::function<void(std::span<double>)> precondition;
  int max_evaluations = 20;
  /// The search ends when a step lowers the value by less than this.
  double min_gain = 0;
};

/// Minimises by limited-memory BFGS (Nocedal 1980), starting from x. Leaves x at the minimum and
/// returns the value there. Least-squares fits with a normal matrix use core/gauss_newton.h.
double minimise(const Minimisation& problem, std::vector<double>& x);

}  // namespace harker
