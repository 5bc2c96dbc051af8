#include "harker/integrate/learn_rocking.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Five parameters need no more spots than this, and each costs time in every trial.
constexpr size_t kMaxRockingSpots = 1500;
// A fraction that any frame may have by accident, so that one stray spot does not widen the curve.
constexpr double kStrayFraction = 1e-3;

// The logarithm of the width at the median resolution; the fraction of its square that is due to
// the domains' size; and the weights of the Gaussians of width 1/2, 2 and 4 beside that of width 1.
using RockingParameters = std::array<double, 5>;
constexpr RockingParameters kFirstSteps{0.4, 0.3, 0.3, 0.15, 0.04};

class RockingFit {
 public:
  RockingFit(const Experiment& experiment, const std::vector<ReferenceSpot>& references)
      : experiment_(experiment) {
    std::vector<const ReferenceSpot*> usable;
    std::vector<double> spacings;
    for (const ReferenceSpot& reference : references) {
      if (reference.weight <= 0) continue;
      usable.push_back(&reference);
      spacings.push_back(reference.predicted.d);
    }
    for (const size_t i : spread_indices(usable.size(), kMaxRockingSpots)) {
      sample_.push_back(usable[i]);
    }
    typical_d_ = std::fmax(median(spacings), 0.1);
  }

  RockingCurve curve(const RockingParameters& p) const {
    const double width = std::exp(p[0]);
    const double total = 1 + p[2] + p[3] + p[4];
    return RockingCurve(width * std::sqrt(1 - p[1]), width * std::sqrt(p[1]) / typical_d_,
                        {p[2] / total, 1 / total, p[3] / total, p[4] / total});
  }

  // The multinomial log-likelihood, the sum of weight * observed fraction * log(partiality).
  double log_likelihood(const RockingParameters& parameters) const {
    const RockingCurve trial = curve(parameters);
    return ordered_sum(sample_.size(), 200, 0.0, [&](double& sum, size_t i) {
      const ReferenceSpot& reference = *sample_[i];
      const Prediction& p = reference.predicted;
      const double per_frame =
          experiment_.scan.width * std::abs(p.zeta) / trial.width(p.d, experiment_.beam);
      double total = 0, logs = 0;
      for (size_t k = 0; k < reference.slices.size(); ++k) {
        const double end = reference.slices[k].frame - p.z;
        const double fraction =
            trial.slice((end - 1) * per_frame, end * per_frame).partiality + kStrayFraction;
        total += fraction;
        logs += reference.fractions[k] * std::log(fraction);
      }
      sum += reference.weight * (logs - std::log(total));
    });
  }

 private:
  const Experiment& experiment_;
  std::vector<const ReferenceSpot*> sample_;
  double typical_d_ = 1;
};

}  // namespace

RockingCurve learn_rocking_curve(const Experiment& experiment,
                                 const std::vector<ReferenceSpot>& references, double rough_width) {
  const RockingFit fit(experiment, references);
  const double start = std::log(rough_width);
  const RockingParameters lowest{start - 2.5, 0, 0, 0, 0};
  const RockingParameters highest{start + 2.5, 1, 2, 1, 0.2};
  RockingParameters best{start, 0.1, 0, 0.1, 0};
  double likelihood = fit.log_likelihood(best);
  // A pattern search, which halves its steps when none helps. The likelihood is no sum of squares
  // and its parameters have bounds, so neither Gauss-Newton nor L-BFGS applies.
  double scale = 1;
  for (int round = 0; round < 40 && scale > 0.04; ++round) {
    const RockingParameters before = best;
    for (size_t k = 0; k < best.size(); ++k) {
      for (const double sign : {1.0, -1.0}) {
        RockingParameters trial = best;
        trial[k] = std::clamp(best[k] + sign * scale * kFirstSteps[k], lowest[k], highest[k]);
        const double value = trial == best ? likelihood : fit.log_likelihood(trial);
        if (value <= likelihood) continue;
        best = trial;
        likelihood = value;
        break;
      }
    }
    if (best == before) scale /= 2;
  }
  return fit.curve(best);
}

}  // namespace harker
