#pragma once

#include <functional>
#include <span>
#include <vector>

namespace harker {

struct Minimisation {
  /// Returns the value at x and fills the gradient, which comes zeroed.
  std::function<double(std::span<const double> x, std::span<double> gradient)> evaluate;
  /// Divides a gradient by an estimate of the curvature, which makes a step of it.
  std::function<void(std::span<double>)> precondition;
  int most_evaluations = 20;
  /// It ends when a step gains less.
  double least_gain = 0;
};

/// Limited-memory BFGS (Nocedal 1980) from x, which it moves. Returns the value there.
double minimise(const Minimisation& problem, std::vector<double>& x);

}  // namespace harker
