#include "harker/model/anisotropy.h"

#include "harker/core/gauss_newton.h"
#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"

namespace harker {

// Averages each elementary tensor over the group, and orthogonalises the results (Gram-Schmidt).
// The identity goes first and is then dropped, which leaves the rest without a trace.
std::vector<Mat3> anisotropy_basis(const UnitCell& crystal) {
  std::vector<Mat3> basis{Mat3::identity() * std::sqrt(1 / 3.0)};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j <= i; ++j) {
      const Mat3 seed =
          outer(kUnitVectors[i], kUnitVectors[j]) + outer(kUnitVectors[j], kUnitVectors[i]);
      Mat3 tensor;
      for (const Operation& op : crystal.operations()) {
        tensor = tensor + op.rotation * seed * op.rotation.transposed();
      }
      for (const Mat3& earlier : basis) tensor = tensor - earlier * earlier.dot(tensor);
      if (tensor.dot(tensor) > 1e-6) basis.push_back(tensor * (1 / std::sqrt(tensor.dot(tensor))));
    }
  }
  return {basis.begin() + 1, basis.end()};
}

WilsonFit fit_wilson(const Observed& observed) {
  const auto& rows = observed.rows;
  const std::vector<Mat3> basis = anisotropy_basis(observed.crystal);
  const auto size = static_cast<int>(basis.size());
  const auto intensity = [&](size_t i) { return square(rows[i].f) + square(rows[i].sigma); };
  // E^2 is capped so that an outlier cannot steer the fit; 1 acentric reflection in 8000 is higher.
  constexpr double kMaxE2 = 9;
  WilsonFit fit{smoothed_means(rows, intensity)};
  const auto linearise = [&] {
    // Fisher scoring. The restraint, of 50 A^2, matters only where the data say nothing.
    NormalEquations equations =
        ordered_sum(rows.size(), 4096, NormalEquations(size), [&](NormalEquations& sum, size_t i) {
          if (rows[i].is_free) return;
          std::array<double, 5> row{};
          for (int n = 0; n < size; ++n) row[n] = -rows[i].s.dot(basis[n] * rows[i].s) / 2;
          sum.add(std::span(row).first(size), std::min(intensity(i) / fit.expected[i], kMaxE2) - 1,
                  rows[i].is_centric ? 0.5 : 1);
        });
    for (int n = 0; n < size; ++n) equations.restrain(n, -fit.tensor.dot(basis[n]), 50);
    return equations;
  };
  const auto apply = [&](const std::vector<double>& shifts) {
    for (int n = 0; n < size; ++n) fit.tensor = fit.tensor + basis[n] * shifts[n];
    std::vector<double> factors(rows.size());
    parallel_each(rows.size(), 4096, [&](size_t i) {
      factors[i] = std::exp(-rows[i].s.dot(fit.tensor * rows[i].s) / 2);
    });
    fit.expected = smoothed_means(rows, [&](size_t i) { return intensity(i) / factors[i]; });
    for (size_t i = 0; i < rows.size(); ++i) fit.expected[i] *= factors[i];
    return false;
  };
  if (!basis.empty()) gauss_newton(4, 0, linearise, apply);
  return fit;
}

}  // namespace harker
