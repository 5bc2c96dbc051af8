#include "harker/core/minimise.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

namespace harker {
namespace {

using Values = std::vector<double>;
// The number of past steps from which the inverse Hessian is estimated.
constexpr size_t kMemory = 8;
// Armijo's condition, with its customary value: a step must gain this fraction of its slope.
constexpr double kSufficientGain = 1e-4;

double inner(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Values plus(Values a, double factor, const Values& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

// A point of the search, or the difference between two. Keeping the preconditioned gradient lets
// each step call the preconditioner once.
struct State {
  Values x, gradient, preconditioned;
};

// The two-loop recursion: the estimated inverse Hessian times the gradient.
Values newton_step(const State& here, const std::deque<State>& changes) {
  Values rest = here.gradient, step = here.preconditioned, alphas(changes.size());
  for (size_t n = changes.size(); n-- > 0;) {
    const State& c = changes[n];
    alphas[n] = inner(c.x, rest) / inner(c.x, c.gradient);
    rest = plus(std::move(rest), -alphas[n], c.gradient);
    step = plus(std::move(step), -alphas[n], c.preconditioned);
  }
  if (!changes.empty()) {
    const State& c = changes.back();
    const double scale = inner(c.x, c.gradient) / inner(c.preconditioned, c.gradient);
    for (double& value : step) value *= scale;
  }
  for (size_t n = 0; n < changes.size(); ++n) {
    const State& c = changes[n];
    const double factor = alphas[n] - inner(c.gradient, step) / inner(c.x, c.gradient);
    step = plus(std::move(step), factor, c.x);
  }
  return step;
}

}  // namespace

double minimise(const Minimisation& problem, std::vector<double>& x) {
  int evaluations = 0;
  const auto evaluate = [&](State& state) {
    ++evaluations;
    state.gradient.assign(x.size(), 0);
    return problem.evaluate(state.x, state.gradient);
  };
  const auto precondition = [&](State& state) {
    state.preconditioned = state.gradient;
    problem.precondition(state.preconditioned);
  };
  State here{x};
  double value = evaluate(here);
  precondition(here);
  std::deque<State> changes;
  Values step = newton_step(here, changes);
  double length = 1;
  while (evaluations < problem.max_evaluations) {
    const double slope = inner(step, here.gradient) * length;
    if (!(slope > 0)) break;
    State next{plus(here.x, -length, step)};
    const double gain = value - evaluate(next);
    if (!(gain > kSufficientGain * slope)) {
      // Backtracks to the minimum of the parabola through both ends.
      length *= std::isfinite(gain) ? std::clamp(slope / (2 * (slope - gain)), 0.1, 0.5) : 0.1;
      if (slope < problem.min_gain) break;
      continue;
    }
    value -= gain;
    x = next.x;
    // A first step may be short only because the curvature was overrated.
    const bool has_converged = gain < problem.min_gain && (!changes.empty() || gain < 0.8 * slope);
    if (has_converged || evaluations == problem.max_evaluations) break;
    precondition(next);
    State change{plus(next.x, -1, here.x), plus(next.gradient, -1, here.gradient),
                 plus(next.preconditioned, -1, here.preconditioned)};
    const bool curves_up =
        inner(change.x, change.gradient) > 0 && inner(change.preconditioned, change.gradient) > 0;
    if (curves_up) changes.push_back(std::move(change));
    if (changes.size() > kMemory) changes.pop_front();
    here = std::move(next);
    step = newton_step(here, changes);
    length = curves_up ? 1 : 2 * length;
  }
  return value;
}

}  // namespace harker
