#include "harker/integrate/learn_rocking.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr size_t kMostReferences = 1500;
// A share that any frame may have by accident, so that one stray spot does not widen the curve.
constexpr double kStrayShare = 1e-3;

// The logarithm of the width at a typical resolution; the share of its square that is due to the
// points' size; and the weights of the Gaussians of width 1/2, 2 and 4 beside that of width 1.
using Parameters = std::array<double, 5>;
constexpr Parameters kFirstSteps{0.4, 0.3, 0.3, 0.15, 0.04};

class RockingFit {
 public:
  RockingFit(const Experiment& experiment, const std::vector<Reference>& references)
      : experiment_(experiment) {
    std::vector<const Reference*> usable;
    std::vector<double> spacings;
    for (const Reference& reference : references) {
      if (reference.weight <= 0) continue;
      usable.push_back(&reference);
      spacings.push_back(reference.predicted.d);
    }
    for (const size_t i : spread_indices(usable.size(), kMostReferences)) {
      sample_.push_back(usable[i]);
    }
    typical_d_ = std::fmax(median(spacings), 0.1);
  }

  RockingCurve curve(const Parameters& p) const {
    const double width = std::exp(p[0]);
    const double total = 1 + p[2] + p[3] + p[4];
    return RockingCurve(width * std::sqrt(1 - p[1]), width * std::sqrt(p[1]) / typical_d_,
                        {p[2] / total, 1 / total, p[3] / total, p[4] / total});
  }

  double log_likelihood(const Parameters& parameters) const {
    const RockingCurve trial = curve(parameters);
    return ordered_sum(sample_.size(), 200, 0.0, [&](double& sum, size_t i) {
      const Reference& reference = *sample_[i];
      const Prediction& p = reference.predicted;
      const double per_frame =
          experiment_.scan.width * std::abs(p.zeta) / trial.width(p.d, experiment_.beam);
      double total = 0, logs = 0;
      for (size_t k = 0; k < reference.cutouts.size(); ++k) {
        const double end = reference.cutouts[k].frame - p.z;
        const double share =
            trial.slice((end - 1) * per_frame, end * per_frame).share + kStrayShare;
        total += share;
        logs += reference.shares[k] * std::log(share);
      }
      sum += reference.weight * (logs - std::log(total));
    });
  }

 private:
  const Experiment& experiment_;
  std::vector<const Reference*> sample_;
  double typical_d_ = 1;
};

}  // namespace

RockingCurve learn_rocking_curve(const Experiment& experiment,
                                 const std::vector<Reference>& references, double rough_width) {
  const RockingFit fit(experiment, references);
  const double start = std::log(rough_width);
  const Parameters lowest{start - 2.5, 0, 0, 0, 0};
  const Parameters highest{start + 2.5, 1, 2, 1, 0.2};
  Parameters best{start, 0.1, 0, 0.1, 0};
  double likelihood = fit.log_likelihood(best);
  // A pattern search, which halves its steps when none helps.
  double scale = 1;
  for (int round = 0; round < 40 && scale > 0.04; ++round) {
    const Parameters before = best;
    for (size_t k = 0; k < best.size(); ++k) {
      for (const double sign : {1.0, -1.0}) {
        Parameters trial = best;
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
