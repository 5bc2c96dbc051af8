// The loops of non-linear least squares. A fit supplies its normal equations and the effect of a
// shift; these functions solve, shorten or refuse the step, and decide when to stop. Fits with too
// many parameters for a matrix use core/minimise.h.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

namespace harker {

/// One attempt at a step: a fraction of the shifts that solve the equations with this damping.
struct TrialStep {
  double damping = 0, fraction = 1;
};
/// Marquardt's (1963) trials, which turn towards steepest descent; for correlated parameters.
inline constexpr std::array<TrialStep, 5> kDampedSteps{{{1e-12}, {1e-6}, {1e-4}, {1e-2}, {1}}};
/// Trials that keep the Gauss-Newton direction; for equations that restraints keep well determined.
inline constexpr std::array<TrialStep, 4> kHalvedSteps{{{0, 1}, {0, 0.5}, {0, 0.25}, {0, 0.125}}};

struct FitSchedule {
  int max_cycles = 0;
  /// The fit has converged when a cycle removes less than this fraction of the cost.
  double min_gain = 0;
  /// Each cycle takes the first of these that lowers the cost.
  std::span<const TrialStep> trials = kDampedSteps;
};

/// Lowers `model.cost`, and returns whether it converged within the cycles.
/// `linearise(model)` returns the NormalEquations for a shift from the model; it may also reweight
/// the data, if it updates the cost. `shifted(model, shifts)` returns a new model with its cost.
template <class Model, class Linearise, class Shifted>
bool levenberg_marquardt(Model& model, const FitSchedule& schedule, const Linearise& linearise,
                         const Shifted& shifted) {
  for (int cycle = 0; cycle < schedule.max_cycles; ++cycle) {
    const auto equations = linearise(model);
    const double before = model.cost;
    for (const auto& [damping, fraction] : schedule.trials) {
      auto shifts = equations.solve(damping);
      if (!shifts) continue;
      for (double& shift : *shifts) shift *= fraction;
      Model trial = shifted(std::as_const(model), *shifts);
      if (!(trial.cost < before)) continue;
      model = std::move(trial);
      break;
    }
    if (!(model.cost < before * (1 - schedule.min_gain))) return true;
  }
  return false;
}

/// For fits whose weights follow the model, so that costs cannot be compared and every step is
/// taken. `linearise()` returns the NormalEquations; `apply(shifts)` moves the model and returns
/// whether it has converged. The result is false if the cycles run out or a matrix is singular.
template <class Linearise, class Apply>
bool gauss_newton(int max_cycles, double damping, const Linearise& linearise, const Apply& apply) {
  for (int cycle = 0; cycle < max_cycles; ++cycle) {
    const auto shifts = linearise().solve(damping);
    if (!shifts) return false;
    if (apply(*shifts)) return true;
  }
  return false;
}

/// Shortens a step, keeping its direction, until |shifts[i]| <= limit_of(i) for every i.
template <class Shifts, class Limit>
Shifts limit_shifts(Shifts shifts, const Limit& limit_of) {
  double excess = 1;
  for (size_t i = 0; i < shifts.size(); ++i) {
    excess = std::max(excess, std::abs(shifts[i]) / limit_of(i));
  }
  for (double& shift : shifts) shift /= excess;
  return shifts;
}

}  // namespace harker
