#include "harker/scale/scale_fit.h"

#include <algorithm>
#include <utility>

#include "harker/core/block_equations.h"
#include "harker/core/gauss_newton.h"
#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr int kMaxCycles = 25;
// Huber's weights: beyond this many sigmas, a deviation's weight falls as its inverse.
constexpr double kRobustSigmas = 3;
// The fit has converged when the r.m.s. shift of ln(scale) is below this, far under a usual 1/ISa.
constexpr double kConverged = 3e-3;
// The largest shift of ln(scale) in a cycle: the linearisation holds to about a factor of two.
constexpr double kMaxShift = 0.7;

// Up to so many parameters, a full matrix is the faster.
constexpr int kMaxDenseParameters = 250;

template <class Equations>
struct Accumulator {
  Equations equations;
  std::vector<double> common;
  std::vector<int> touched;
  std::vector<Term> terms;

  void operator+=(const Accumulator& other) { equations += other.equations; }

  void add(const ScaleModel& model, std::span<Observation> set, const ErrorModel& errors) {
    const Mean plain = errors.set_variances(set);
    if (plain.count < 2) return;
    const auto weight_of = [&](const Observation& o) {
      if (o.is_outlier) return 0.0;
      return kRobustSigmas / std::max(std::abs(plain.deviation_of(o)), kRobustSigmas) / o.variance;
    };
    double total = 0, sum = 0;
    for (const Observation& o : set) {
      total += weight_of(o);
      sum += weight_of(o) * o.scaled();
    }
    const double mean = sum / total;
    if (mean <= 0) return;
    for (const Observation& o : set) {
      const double weight = weight_of(o) * square(mean);
      model.derivatives(o, terms);
      equations.add(terms, o.scaled() / mean - 1, weight);
      for (const Term& term : terms) {
        if (common[term.parameter] == 0) touched.push_back(term.parameter);
        common[term.parameter] += weight * term.value;
      }
    }
    // Eliminates the set's true intensity: a shift common to the set changes only its mean.
    terms.clear();
    std::ranges::sort(touched);
    for (const int i : touched) {
      if (common[i] != 0) terms.push_back({i, std::exchange(common[i], 0)});
    }
    touched.clear();
    equations.add(terms, 0, -1 / (total * square(mean)));
  }
};

}  // namespace

ScaleFit::ScaleFit(const ScaleModel& model, Sets sets)
    : model_(model), sets_(sets), parameters_(model.start()) {
  apply(sets_);
}

void ScaleFit::apply(Sets sets) const {
  parallel_blocks(sets.size(), 64, [&](size_t begin, size_t end) {
    std::vector<Term> terms;
    for (const auto& set : sets.subspan(begin, end - begin)) {
      for (Observation& o : set) {
        model_.derivatives(o, terms);
        o.scale = static_cast<float>(
            std::exp(std::clamp(dot(terms, parameters_) + o.log_residual, -20.0, 20.0)));
      }
    }
  });
}

template <class Equations>
Equations ScaleFit::linearise(const ErrorModel& errors, Equations empty, size_t block) const {
  using Sums = Accumulator<Equations>;
  const Sums zero{std::move(empty), std::vector<double>(model_.size())};
  Sums total = ordered_sum(sets_.size(), block, zero,
                           [&](Sums& sum, size_t i) { sum.add(model_, sets_[i], errors); });
  model_.restraints().apply(parameters_, total.equations);
  return std::move(total.equations);
}

bool ScaleFit::refine(const ErrorModel& errors) {
  std::vector<Term> terms;
  const auto take_step = [&](const std::vector<double>& shifts) {
    // A step is measured by the differences that it makes within sets, since no others matter.
    double squares = 0, count = 1, largest = 0;
    for (size_t i = 0; i < sets_.size(); i += 1 + sets_.size() / 1000, ++count) {
      model_.derivatives(sets_[i].front(), terms);
      const double first = dot(terms, shifts);
      model_.derivatives(sets_[i].back(), terms);
      const double change = std::abs(dot(terms, shifts) - first);
      squares += square(change);
      largest = std::max(largest, change);
    }
    const double fraction = kMaxShift / std::max(largest, kMaxShift);
    for (size_t i = 0; i < parameters_.size(); ++i) parameters_[i] += fraction * shifts[i];
    apply(sets_);
    return std::sqrt(squares / count) < kConverged;
  };
  // Each block of sets has a matrix of its own, so a large model gets fewer blocks.
  const auto dense = [&] {
    return linearise(errors, NormalEquations(model_.size()),
                     60 + sets_.size() * square<size_t>(model_.size()) / 10'000'000);
  };
  const auto by_sweep = [&] {
    return linearise(errors, BlockEquations(model_.sweep_firsts()), sets_.size() / 8 + 1);
  };
  return model_.size() <= kMaxDenseParameters || model_.sweep_firsts().size() <= 2
             ? gauss_newton(kMaxCycles, 1e-9, dense, take_step)
             : gauss_newton(kMaxCycles, 1e-9, by_sweep, take_step);
}

}  // namespace harker
