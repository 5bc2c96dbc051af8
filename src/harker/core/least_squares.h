#pragma once

#include <optional>
#include <span>
#include <vector>

namespace harker {

/// One non-zero element of a row of a design matrix.
struct Term {
  int parameter = 0;
  double value = 0;
};

inline double dot(std::span<const Term> row, std::span<const double> x) {
  double sum = 0;
  for (const Term& term : row) sum += term.value * x[term.parameter];
  return sum;
}

/// Linear least squares: finds the x that minimises the sum of weight * (row . x - target)^2.
class NormalEquations {
 public:
  explicit NormalEquations(int size);

  /// The terms must name each parameter once, in ascending order. A negative weight takes a row
  /// out again, which is how a nuisance parameter is eliminated.
  void add(std::span<const Term> row, double target, double weight);
  void add(std::span<const double> dense_row, double target, double weight);
  /// Restrains x[parameter] to the target, with this standard deviation.
  void restrain(int parameter, double target, double sigma);
  NormalEquations& operator+=(const NormalEquations& other);

  /// Damping scales the diagonal by 1 + damping (Marquardt). A parameter that no row touches
  /// comes out as zero. Empty if the rest are not determined.
  std::optional<std::vector<double>> solve(double damping = 0) const;
  /// How much the solution lowers the weighted sum of squares; 0 if there is none.
  double gain() const;

 private:
  int size_;
  std::vector<double> matrix_;  // the lower triangle, by rows
  std::vector<double> right_;
};

/// Gaussian restraints: each holds a linear combination of the parameters near a target.
class Restraints {
 public:
  void add(std::vector<Term> row, double sigma, double target = 0) {
    rows_.push_back({std::move(row), sigma, target});
  }
  /// Adds the restraints to the normal equations for a shift from x.
  template <class Equations>
  void apply(std::span<const double> x, Equations& equations) const {
    for (const auto& [terms, sigma, target] : rows_) {
      equations.add(terms, target - dot(terms, x), 1 / (sigma * sigma));
    }
  }
  /// The restraints' contribution to chi-squared at x.
  double penalty(std::span<const double> x) const;

 private:
  struct Row {
    std::vector<Term> terms;
    double sigma = 1, target = 0;
  };
  std::vector<Row> rows_;
};

}  // namespace harker
