#include "harker/core/least_squares.h"

#include <Eigen/Cholesky>
#include <array>
#include <numeric>

#include "harker/core/outer_product.h"

namespace harker {

NormalEquations::NormalEquations(int size)
    : size_(size), matrix_(static_cast<size_t>(size) * size + kOuterProductPadding), right_(size) {}

void NormalEquations::add(std::span<const Term> row, double target, double weight) {
  add_outer_product(row, weight, size_, matrix_.data());
  for (const Term& term : row) right_[term.parameter] += weight * term.value * target;
}

void NormalEquations::add(std::span<const double> dense_row, double target, double weight) {
  for (size_t i = 0; i < dense_row.size(); ++i) {
    const double weighted = weight * dense_row[i];
    for (size_t j = 0; j <= i; ++j) matrix_[i * size_ + j] += weighted * dense_row[j];
    right_[i] += weighted * target;
  }
}

void NormalEquations::restrain(int parameter, double target, double sigma) {
  add(std::array{Term{parameter, 1}}, target, 1 / (sigma * sigma));
}

NormalEquations& NormalEquations::operator+=(const NormalEquations& other) {
  for (size_t i = 0; i < matrix_.size(); ++i) matrix_[i] += other.matrix_[i];
  for (size_t i = 0; i < right_.size(); ++i) right_[i] += other.right_[i];
  return *this;
}

std::optional<std::vector<double>> NormalEquations::solve(double damping) const {
  // Scaling to a unit diagonal makes parameters in millimetres and in radians round alike.
  std::vector<double> scale(size_);
  for (int i = 0; i < size_; ++i) {
    const double diagonal = matrix_[static_cast<size_t>(i) * (size_ + 1)];
    scale[i] = diagonal > 0 ? 1 / std::sqrt(diagonal) : 0;
  }
  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(size_, size_);
  Eigen::VectorXd right(size_);
  for (int i = 0; i < size_; ++i) {
    for (int j = 0; j < i; ++j) {
      matrix(i, j) = matrix_[static_cast<size_t>(i) * size_ + j] * scale[i] * scale[j];
    }
    matrix(i, i) = 1 + damping;
    right(i) = right_[i] * scale[i];
  }
  const Eigen::LLT<Eigen::MatrixXd, Eigen::Lower> factors(matrix);
  if (factors.info() != Eigen::Success) return std::nullopt;
  const Eigen::VectorXd solution = factors.solve(right);
  if (!solution.allFinite()) return std::nullopt;
  for (int i = 0; i < size_; ++i) scale[i] *= solution(i);
  return scale;
}

double NormalEquations::gain() const {
  const auto shifts = solve();
  return shifts ? std::inner_product(right_.begin(), right_.end(), shifts->begin(), 0.0) : 0;
}

double Restraints::penalty(std::span<const double> x) const {
  double sum = 0;
  for (const auto& [terms, sigma, target] : rows_) {
    const double deviation = (dot(terms, x) - target) / sigma;
    sum += deviation * deviation;
  }
  return sum;
}

}  // namespace harker
