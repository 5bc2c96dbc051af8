#include "harker/pme/error_estimate.h"

#include "harker/core/fft.h"
#include "harker/pme/mesh_math.h"

namespace harker {
namespace {

// An error's square is the sum of these two integrals, times (strength^2 / atoms / volume).

// Kolafa and Perram 1992, Mol. Simul. 9, 351.
double direct_integral(double alpha, double cutoff) {
  return 4 / cutoff * std::exp(-2 * square(alpha * cutoff)) * (1 + 1 / square(alpha * cutoff));
}

// The power that the splines move into aliases, along three axes, and that which lies beyond the
// grid (after Deserno and Holm 1998, J. Chem. Phys. 109, 7694). The grid's step is in units of 1 /
// alpha.
double mesh_integral(double step, int order) {
  constexpr int kRadii = 48, kAngles = 8;
  constexpr double kFurthest = 12;
  double sum = 0;
  for (int i = 0; i < kRadii; ++i) {
    const double k = (i + 0.5) * kFurthest / kRadii;
    for (int j = 0; j < kAngles; ++j) {
      const double along = k * (j + 0.5) / kAngles;
      const double x = along * step / (2 * kPi);
      double lost = x < 0.5 ? 0 : k * k;
      for (int m = -1; m <= 1 && x < 0.5; m += 2) {
        const double alias = square(along + 2 * kPi * m / step) + 2 * k * k - square(along);
        lost += std::pow(x / (x + m), 2 * order) * alias;
      }
      sum += 3 * lost * std::exp(-k * k / 2) / (k * k);
    }
  }
  return 8 * sum * kFurthest / kRadii / kAngles;
}

// The greatest x between the bounds for which a rising function is within the limit.
template <class Function>
double greatest_within(double limit, double low, double high, const Function& function) {
  for (int i = 0; i < 14; ++i) {
    const double middle = std::sqrt(low * high);
    (function(middle) <= limit ? low : high) = middle;
  }
  return low;
}

struct Candidate {
  PmeParameters parameters;
  /// The squared error over its limit, and at least 1; then the time, in rough nanoseconds.
  std::pair<double, double> merit{HUGE_VAL, HUGE_VAL};
};

Candidate complete(const ChargeSystem& system, double budget, PmeParameters p) {
  if (p.cutoff == 0) {
    const auto error = [&](double inverse) { return direct_integral(p.alpha, 1 / inverse); };
    p.cutoff = 1 / greatest_within(budget / 2, p.alpha / 6, p.alpha, error);
  }
  const double direct = direct_integral(p.alpha, p.cutoff);
  const auto mesh = [&](double step) { return p.alpha * mesh_integral(step, p.order); };
  const bool is_grid_free = p.grid[0] == 0;
  const double step =
      is_grid_free ? greatest_within(std::max(budget, 2 * direct) / 2, 0.01, 1, mesh) : 0;
  double points = 1, error = direct;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = system.cell.rows[axis].length() * p.alpha;
    if (is_grid_free) p.grid[axis] = fast_fft_size(std::max<double>(length / step, p.order));
    if (p.grid[axis] < p.order) return {p};
    points *= p.grid[axis];
    error += mesh(length / p.grid[axis]) / 3;
  }
  const double pairs = system.pairs_within(p.cutoff);
  const double time = system.atoms * (7 * pairs + 3 * square(p.order)) + 20 * points;
  return {p, {std::max(error / budget, 1.0), time}};
}

}  // namespace

double ChargeSystem::pairs_within(double cutoff) const {
  const auto nearer =
      static_cast<double>(std::ranges::lower_bound(distances, cutoff) - distances.begin());
  return std::max(4.19 * std::pow(cutoff / spacing(), 3),
                  atoms * nearer / static_cast<double>(distances.size() + 1));
}

PmeParameters estimate_parameters(const ChargeSystem& system, double limit,
                                  const PmeParameters& fixed) {
  const double budget =
      square(limit / (kCoulomb * system.strength)) * system.atoms * system.volume();
  std::vector<double> alphas{fixed.alpha};
  if (fixed.alpha == 0) {
    alphas.clear();
    const double scale = fixed.cutoff > 0 ? 3 / fixed.cutoff : 0.5 / system.spacing();
    const double factor = fixed.cutoff > 0 ? 1.035 : 1.12;
    for (int i = -22; i <= (fixed.cutoff > 0 ? 22 : 40); ++i) {
      alphas.push_back(scale * std::pow(factor, i));
    }
  }
  Candidate best{fixed};
  for (int order = kLeastOrder; order <= kMostOrder; ++order) {
    if (fixed.order != 0 && order != fixed.order) continue;
    for (const double alpha : alphas) {
      const Candidate candidate =
          complete(system, budget, {alpha, fixed.cutoff, fixed.grid, order});
      if (candidate.merit < best.merit || best.parameters.alpha * best.parameters.order == 0) {
        best = candidate;
      }
    }
  }
  return best.parameters;
}

}  // namespace harker
