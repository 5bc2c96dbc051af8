#include "harker/model/model_scale.h"

#include "harker/core/gauss_newton.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// The k_sol, in e/A^3, and B_sol, in A^2, that are typical of protein crystals (Fokine and
// Urzhumtsev 2002, Acta Cryst. D58, 1387).
constexpr double kUsualSolvent = 0.35, kUsualSolventB = 46;
// The spline of the scale has up to so many intervals, and is quadratic.
constexpr int kMaxIntervals = 8;
constexpr size_t kMaxCoefficients = kMaxIntervals + 2;

}  // namespace

struct ModelScale::Data {
  std::span<const Amplitude> rows;
  std::span<const Complex> atoms, mask;
  /// The weights go as 1 / sqrt(<F^2>): between equal weights, which would see only the lowest
  /// resolution, and equal relative errors.
  std::vector<double> weights;

  Complex mask_at(size_t i) const { return mask.empty() ? Complex() : mask[i]; }
};

ModelScale::ModelScale(const Observed& observed)
    : spline_(observed.rows.front().s2, observed.rows.back().s2 + 1e-9,
              std::clamp(static_cast<int>(observed.rows.size() / 800), 1, kMaxIntervals)),
      basis_(anisotropy_basis(observed.crystal)),
      x_(spline_.size() + basis_.size()) {
  x_.insert(x_.end(), {kUsualSolvent, kUsualSolventB});
}

double ModelScale::overall(const Amplitude& a) const {
  return std::exp(log_scale(a.s2) - a.s.dot(anisotropy_ * a.s) / 4);
}

void ModelScale::set(std::vector<double> x) {
  x_ = std::move(x);
  x_[x_.size() - 2] = std::clamp(k_solvent(), 0.0, 0.8);
  x_.back() = std::clamp(b_solvent(), 5.0, 300.0);
  anisotropy_ = {};
  for (size_t n = 0; n < basis_.size(); ++n) {
    anisotropy_ = anisotropy_ + basis_[n] * x_[spline_.size() + n];
  }
}

// Starts each spline coefficient at ln(sum Fo / sum Fc) over the reflections that it bears on.
void ModelScale::start(const Data& data) {
  struct Sums {
    std::array<double, kMaxCoefficients> observed{}, calculated{};

    void operator+=(const Sums& other) {
      for (size_t n = 0; n < kMaxCoefficients; ++n) {
        observed[n] += other.observed[n];
        calculated[n] += other.calculated[n];
      }
    }
  };
  const Sums sums = ordered_sum(data.rows.size(), 256, Sums(), [&](Sums& sum, size_t i) {
    const Amplitude& a = data.rows[i];
    if (a.is_free) return;
    const double f =
        std::sqrt(std::norm(data.atoms[i] + solvent(a) * data.mask_at(i))) * anisotropic(a);
    const SplineBasis::Weights w = spline_.at(a.s2);
    for (int n = 0; n < w.count; ++n) {
      sum.observed[w.first + n] += w.value[n] * a.f;
      sum.calculated[w.first + n] += w.value[n] * f;
    }
  });
  for (int n = 0; n < spline_.size(); ++n) {
    x_[n] = std::log((sums.observed[n] + 1e-20) / (sums.calculated[n] + 1e-20));
  }
}

double ModelScale::cost(const Data& data) const {
  return ordered_sum(data.rows.size(), 256, 0.0, [&](double& sum, size_t i) {
    const Amplitude& a = data.rows[i];
    if (a.is_free) return;
    const double f = std::sqrt(std::norm(data.atoms[i] + solvent(a) * data.mask_at(i)));
    sum += data.weights[i] * square(a.f - overall(a) * f);
  });
}

NormalEquations ModelScale::linearise(const Data& data) const {
  const auto size = static_cast<int>(x_.size());
  NormalEquations equations = ordered_sum(
      data.rows.size(), 256, NormalEquations(size), [&](NormalEquations& sum, size_t i) {
        const Amplitude& a = data.rows[i];
        const Complex mask = data.mask_at(i) * std::exp(-b_solvent() * a.s2 / 4);
        const Complex total = data.atoms[i] + k_solvent() * mask;
        const double k = overall(a), amplitude = std::sqrt(std::norm(total)), f = k * amplitude;
        if (a.is_free || amplitude == 0) return;
        const double by_solvent =
            k * (total.real() * mask.real() + total.imag() * mask.imag()) / amplitude;
        std::array<Term, 10> row;
        size_t count = 0;
        const SplineBasis::Weights w = spline_.at(a.s2);
        for (int n = 0; n < w.count; ++n) row[count++] = {w.first + n, f * w.value[n]};
        for (int n = 0; n < std::ssize(basis_); ++n) {
          row[count++] = {spline_.size() + n, -f * a.s.dot(basis_[n] * a.s) / 4};
        }
        row[count++] = {size - 2, by_solvent};
        row[count++] = {size - 1, -by_solvent * k_solvent() * a.s2 / 4};
        sum.add(std::span(row).first(count), a.f - f, data.weights[i]);
      });
  // These restraints matter only where the data say nothing.
  for (int n = 0; n < size - 2; ++n) equations.restrain(n, 0, n < spline_.size() ? 3 : 100);
  equations.restrain(size - 2, kUsualSolvent - k_solvent(), 0.2);
  equations.restrain(size - 1, kUsualSolventB - b_solvent(), 50);
  return equations;
}

void ModelScale::fit(std::span<const Amplitude> rows, std::span<const Complex> atoms,
                     std::span<const Complex> mask) {
  Data data{rows, atoms, mask, smoothed_means(rows, [&](size_t i) { return square(rows[i].f); })};
  // Amplitudes are taken to be wrong by a fifth at the middle resolution.
  const double middle = data.weights[rows.size() / 2];
  for (double& weight : data.weights) weight = 25 / std::sqrt(weight * middle);
  struct Trial {
    ModelScale scale;
    double cost;
  } best{*this, is_started_ ? cost(data) : HUGE_VAL};
  start(data);
  if (const double anew = cost(data); anew < best.cost) best = {*this, anew};
  const auto shifted = [&](Trial trial, std::vector<double> shifts) {
    for (size_t n = 0; n < shifts.size(); ++n) shifts[n] += trial.scale.x_[n];
    trial.scale.set(std::move(shifts));
    trial.cost = trial.scale.cost(data);
    return trial;
  };
  levenberg_marquardt(
      best, {.max_cycles = 12, .min_gain = 2e-4, .trials = kHalvedSteps},
      [&](const Trial& trial) { return trial.scale.linearise(data); }, shifted);
  *this = std::move(best.scale);
  is_started_ = true;
}

double ModelScale::missing_b(std::span<const Amplitude> rows) const {
  // The slope is taken between the quartiles: at the ends, k follows errors of solvent and model.
  const double low = rows[rows.size() / 4].s2, high = rows[3 * rows.size() / 4].s2;
  return high > low ? -4 * (log_scale(high) - log_scale(low)) / (high - low) : 0;
}

}  // namespace harker
