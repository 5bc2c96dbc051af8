#include "harker/pme/error_estimate.h"

#include "harker/core/fft.h"
#include "harker/core/scalar_search.h"
#include "harker/pme/mesh_math.h"

namespace harker {
namespace {

// A rough model of the CPU's time, in nanoseconds. Only the ratios matter.
constexpr double kTimePerPair = 7, kTimePerSplineRow = 3, kTimePerGridPoint = 20;

// The mean square force error is (kCoulomb sum q^2)^2 / (N V) times the sum of two integrals. This
// is the one for the real-space cut-off (Kolafa and Perram 1992, Mol. Simul. 9, 351).
double direct_integral(double alpha, double cutoff) {
  return 4 / cutoff * std::exp(-2 * square(alpha * cutoff)) * (1 + 1 / square(alpha * cutoff));
}

// The reciprocal-space integral over alpha, for a grid spacing of step / alpha: the B-splines'
// first aliases along three axes, and the terms beyond the Nyquist frequency (after Deserno and
// Holm 1998, J. Chem. Phys. 109, 7694).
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

// The largest x in [low, high], to 0.03%, at which an increasing function is within the limit.
template <class Function>
double largest_within(double limit, double low, double high, const Function& function) {
  const auto exceeds = [&](double log_x) { return !(function(std::exp(log_x)) <= limit); };
  return std::exp(bisect({std::log(low), std::log(high)}, 14, exceeds).low);
}

struct Candidate {
  PmeParameters parameters;
  // max(squared error / budget, 1), and then the time. Lower is better.
  std::pair<double, double> merit{HUGE_VAL, HUGE_VAL};
};

// Fills in the cut-off and the grid where they are zero, giving each half of the error budget.
Candidate complete(const ChargeSystem& system, double budget, PmeParameters p) {
  if (p.cutoff == 0) {
    const auto error = [&](double inverse) { return direct_integral(p.alpha, 1 / inverse); };
    p.cutoff = 1 / largest_within(budget / 2, p.alpha / 6, p.alpha, error);
  }
  const double direct = direct_integral(p.alpha, p.cutoff);
  const auto mesh = [&](double step) { return p.alpha * mesh_integral(step, p.order); };
  const bool is_grid_free = p.grid[0] == 0;
  const double step =
      is_grid_free ? largest_within(std::max(budget, 2 * direct) / 2, 0.01, 1, mesh) : 0;
  double points = 1, error = direct;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = system.cell.rows[axis].length() * p.alpha;
    if (is_grid_free) p.grid[axis] = fast_fft_size(std::max<double>(length / step, p.order));
    if (p.grid[axis] < p.order) return {p};
    points *= p.grid[axis];
    error += mesh(length / p.grid[axis]) / 3;
  }
  const double pairs = system.pairs_within(p.cutoff);
  const double time = system.atoms * (kTimePerPair * pairs + kTimePerSplineRow * square(p.order)) +
                      kTimePerGridPoint * points;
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
  const double budget = square(limit / (kCoulomb * system.sum_q2)) * system.atoms * system.volume();
  std::vector<double> alphas{fixed.alpha};
  if (fixed.alpha == 0) {
    alphas.clear();
    // A geometric scan: alpha cutoff from 1.4 to 6.4, or else alpha spacing from 0.04 to 47.
    const double scale = fixed.cutoff > 0 ? 3 / fixed.cutoff : 0.5 / system.spacing();
    const double factor = fixed.cutoff > 0 ? 1.035 : 1.12;
    for (int i = -22; i <= (fixed.cutoff > 0 ? 22 : 40); ++i) {
      alphas.push_back(scale * std::pow(factor, i));
    }
  }
  Candidate best{fixed};
  for (int order = kMinOrder; order <= kMaxOrder; ++order) {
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
