#include "harker/core/block_equations.h"

#include <Eigen/Cholesky>
#include <utility>

namespace harker {
namespace {

// The iteration ends when the preconditioned residual's square has fallen by this factor.
constexpr double kGradientTolerance = 1e-8;
constexpr int kMaxGradientSteps = 200;

}  // namespace

BlockEquations::BlockEquations(std::span<const int> firsts)
    : firsts_(firsts.begin(), firsts.end()), offsets_{0}, right_(firsts.back()) {
  for (int block = 0; block + 1 < std::ssize(firsts); ++block) {
    const size_t size = firsts[block + 1] - firsts[block];
    block_of_.insert(block_of_.end(), size, block);
    offsets_.push_back(offsets_.back() + size * size);
  }
  matrix_.resize(offsets_.back());
}

void BlockEquations::add(std::span<const Term> row, double target, double weight) {
  for (const Term& term : row) right_[term.parameter] += weight * term.value * target;
  if (row.empty()) return;
  if (weight < 0) {
    tie_terms_.insert(tie_terms_.end(), row.begin(), row.end());
    ties_.push_back({tie_terms_.size(), weight});
    return;
  }
  const int block = block_of_[row.front().parameter], first = firsts_[block];
  const size_t size = firsts_[block + 1] - first;
  for (const Term& i : row) {
    double* const line = &matrix_[offsets_[block] + (i.parameter - first) * size];
    for (const Term& j : row) line[j.parameter - first] += weight * i.value * j.value;
  }
}

BlockEquations& BlockEquations::operator+=(const BlockEquations& other) {
  for (size_t i = 0; i < matrix_.size(); ++i) matrix_[i] += other.matrix_[i];
  for (size_t i = 0; i < right_.size(); ++i) right_[i] += other.right_[i];
  for (const Tie& tie : other.ties_) ties_.push_back({tie_terms_.size() + tie.end, tie.weight});
  tie_terms_.insert(tie_terms_.end(), other.tie_terms_.begin(), other.tie_terms_.end());
  return *this;
}

std::vector<double> BlockEquations::pull_of_ties(std::span<const double> x) const {
  std::vector<double> pull(x.size());
  size_t begin = 0;
  for (const auto& [end, weight] : ties_) {
    const auto row = std::span(tie_terms_).subspan(begin, end - begin);
    const double factor = weight * dot(row, x);
    for (const Term& term : row) pull[term.parameter] += factor * term.value;
    begin = end;
  }
  return pull;
}

std::optional<std::vector<double>> BlockEquations::solve(double damping) const {
  using Vector = Eigen::VectorXd;
  std::vector<Eigen::MatrixXd> blocks;
  std::vector<Eigen::LLT<Eigen::MatrixXd>> factors;
  for (size_t n = 0; n + 1 < firsts_.size(); ++n) {
    const int size = firsts_[n + 1] - firsts_[n];
    Eigen::MatrixXd& block =
        blocks.emplace_back(Eigen::Map<const Eigen::MatrixXd>(&matrix_[offsets_[n]], size, size));
    block.diagonal() *= 1 + damping;
    if (factors.emplace_back(block).info() != Eigen::Success) return std::nullopt;
  }
  const auto by_block = [&](const Vector& x, const auto& apply) {
    Vector y(x.size());
    for (size_t n = 0; n < blocks.size(); ++n) {
      y.segment(firsts_[n], blocks[n].rows()) = apply(n, x.segment(firsts_[n], blocks[n].rows()));
    }
    return y;
  };
  const auto multiply = [&](size_t n, const Vector& x) -> Vector { return blocks[n] * x; };
  const auto divide = [&](size_t n, const Vector& x) -> Vector { return factors[n].solve(x); };

  // Eigen's own solver would need the matrix wrapped in more code than the iteration has.
  const Eigen::Index size = std::ssize(right_);
  Vector x = Vector::Zero(size), residual = Eigen::Map<const Vector>(right_.data(), size);
  Vector direction = by_block(residual, divide);
  double norm = residual.dot(direction);
  const double target = kGradientTolerance * norm;
  for (int step = 0; step < kMaxGradientSteps && norm > target; ++step) {
    const std::vector<double> pull = pull_of_ties({direction.data(), right_.size()});
    const Vector product =
        by_block(direction, multiply) + Eigen::Map<const Vector>(pull.data(), size);
    const double length = norm / direction.dot(product);
    x += length * direction;
    residual -= length * product;
    const Vector next = by_block(residual, divide);
    const double before = std::exchange(norm, residual.dot(next));
    direction = next + norm / before * direction;
  }
  if (!x.allFinite()) return std::nullopt;
  return std::vector(x.begin(), x.end());
}

}  // namespace harker
