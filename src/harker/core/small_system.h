// Normal equations of a size known at compile time, for fits that are made by the million. They are
// solved here and not by Eigen: one elimination gives both the solution and the Schur complement,
// and a template would bring Eigen's slow headers into every file that uses it.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>

namespace harker {

/// Finds the x that minimises the sum of weight * (row . x - target)^2. The caller keeps it
/// determined, as a rule by a restraint on every parameter.
template <size_t N>
class SmallSystem {
 public:
  using Row = std::array<double, N>;

  void add(const Row& row, double target, double weight) {
    for (size_t i = 0; i < N; ++i) {
      const double weighted = weight * row[i];
      for (size_t j = 0; j < N; ++j) matrix_[i][j] += weighted * row[j];
      right_[i] += weighted * target;
    }
  }
  /// Restrains x[i] to the target, with this standard deviation.
  void restrain(size_t i, double target, double sigma) {
    matrix_[i][i] += 1 / (sigma * sigma);
    right_[i] += target / (sigma * sigma);
  }
  SmallSystem& operator+=(const SmallSystem& other) {
    for (size_t i = 0; i < N; ++i) {
      for (size_t j = 0; j < N; ++j) matrix_[i][j] += other.matrix_[i][j];
      right_[i] += other.right_[i];
    }
    return *this;
  }

  /// Eliminates the first K parameters: the equations for the rest (the Schur complement).
  template <size_t K>
  SmallSystem<N - K> without_first() const {
    const SmallSystem reduced = eliminated(K);
    SmallSystem<N - K> rest;
    for (size_t i = K; i < N; ++i) {
      for (size_t j = K; j < N; ++j) rest.matrix_[i - K][j - K] = reduced.matrix_[i][j];
      rest.right_[i - K] = reduced.right_[i];
    }
    return rest;
  }

  /// The solution; all zero if rounding has left the parameters undetermined.
  Row solve() const {
    const SmallSystem triangle = eliminated(N);
    Row x = triangle.right_;
    for (size_t i = N; i-- > 0;) {
      for (size_t j = i + 1; j < N; ++j) x[i] -= triangle.matrix_[i][j] * x[j];
      x[i] /= triangle.matrix_[i][i];
      if (!(triangle.matrix_[i][i] > 0) || !std::isfinite(x[i])) return {};
    }
    return x;
  }

  /// Each parameter's covariance with parameter i.
  Row covariances(size_t i) const {
    SmallSystem unit = *this;
    unit.right_ = {};
    unit.right_[i] = 1;
    return unit.solve();
  }

  /// Adds to one row of the equations, which the caller keeps symmetric.
  void add_equation(size_t i, const Row& coefficients, double right) {
    for (size_t j = 0; j < N; ++j) matrix_[i][j] += coefficients[j];
    right_[i] += right;
  }

 private:
  template <size_t>
  friend class SmallSystem;

  SmallSystem eliminated(size_t count) const {
    SmallSystem s = *this;
    for (size_t k = 0; k < count; ++k) {
      for (size_t i = k + 1; i < N; ++i) {
        const double factor = s.matrix_[i][k] / s.matrix_[k][k];
        for (size_t j = k; j < N; ++j) s.matrix_[i][j] -= factor * s.matrix_[k][j];
        s.right_[i] -= factor * s.right_[k];
      }
    }
    return s;
  }

  std::array<Row, N> matrix_{};
  Row right_{};
};

}  // namespace harker
