// The sparse Jacobian J of a sum of squares, and the solution of its Gauss-Newton equations.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "harker/core/vector.h"

namespace harker {

/// The unknowns are numbers or vectors: Value is double or Vec3.
template <class Value>
class SparseRows {
 public:
  void add(uint32_t column, const Value& slope) { entries_.push_back({slope, column}); }
  void end_row() { ends_.push_back(static_cast<uint32_t>(entries_.size())); }

  /// Adds weight J^T J x to the product, and returns weight |J x|^2.
  double add_product(std::span<const Value> x, double weight, std::span<Value> product) const {
    double sum = 0;
    for (uint32_t first = 0; const uint32_t end : ends_) {
      double row = 0;
      for (uint32_t e = first; e < end; ++e) row += inner(entries_[e].slope, x[entries_[e].column]);
      for (; first < end; ++first) {
        product[entries_[first].column] += entries_[first].slope * (weight * row);
      }
      sum += weight * square(row);
    }
    return sum;
  }

  /// Replaces g by an approximate solution of (weight J^T J + diagonal) y = g, by conjugate
  /// gradients with Jacobi's preconditioner. It stops when the residual has fallen 1,000 times.
  void solve(double weight, std::span<const double> diagonal, std::span<Value> g,
             int max_steps) const {
    const size_t size = g.size();
    std::vector<double> scales(diagonal.begin(), diagonal.end());
    for (const Entry& e : entries_) {
      scales[e.column] += weight * inner(e.slope, e.slope) * sizeof(double) / sizeof(Value);
    }
    for (double& scale : scales) scale = 1 / scale;
    std::vector<Value> residual(g.begin(), g.end()), direction(size), product(size);
    std::ranges::fill(g, Value());
    double first = 0, last = 1;
    for (int step = 0; step < max_steps; ++step) {
      double now = 0, curvature = 0;
      for (size_t i = 0; i < size; ++i) now += inner(residual[i], residual[i]) * scales[i];
      if (step == 0) first = now;
      if (!(now > 1e-6 * first)) return;
      for (size_t i = 0; i < size; ++i) {
        direction[i] = residual[i] * scales[i] + direction[i] * (now / last);
        product[i] = direction[i] * diagonal[i];
        curvature += inner(direction[i], product[i]);
      }
      const double length = now / (curvature + add_product(direction, weight, product));
      for (size_t i = 0; i < size; ++i) {
        g[i] += direction[i] * length;
        residual[i] += product[i] * -length;
      }
      last = now;
    }
  }

 private:
  struct Entry {
    Value slope;
    uint32_t column;
  };
  static double inner(double a, double b) { return a * b; }
  static double inner(const Vec3& a, const Vec3& b) { return a.dot(b); }

  std::vector<Entry> entries_;
  std::vector<uint32_t> ends_;
};

}  // namespace harker
