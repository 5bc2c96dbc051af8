#include "harker/integrate/learn_rocking.h"

#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A shoebox's frames leave out at most this fraction of the rocking curve.
constexpr double kRockingLoss = 0.015;
// Five parameters need no more spots than this, and each costs time in every trial.
constexpr size_t kMaxRockingSpots = 1500;
// A fraction that any frame may have by accident, so that one stray spot does not widen the curve.
constexpr double kStrayFraction = 1e-3;
// The knots of the spread along the scan are this far apart, since dose acts slowly.
constexpr double kGrowthSpacing = radians(45), kMaxGrowthIntervals = 8;
// A shorter scan sees the crystal from one side only, and cuts many of its reflections.
constexpr double kMinVariationSpan = radians(20);
// Widths that vary by less than this, r.m.s., change no intensity that matters.
constexpr double kMinWidthVariation = 0.08;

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
    factors_.assign(sample_.size(), 1);
    typical_d_ = std::fmax(median(spacings), 0.1);
  }

  RockingCurve curve(const RockingParameters& p) const {
    const double width = std::exp(p[0]);
    const double total = 1 + p[2] + p[3] + p[4];
    return RockingCurve(width * std::sqrt(1 - p[1]), width * std::sqrt(p[1]) / typical_d_,
                        {p[2] / total, 1 / total, p[3] / total, p[4] / total});
  }

  size_t size() const { return sample_.size(); }
  const Prediction& predicted(size_t i) const { return sample_[i]->predicted; }
  void set_variation(const MosaicModel& model) {
    for (size_t i = 0; i < size(); ++i) factors_[i] = model.width_factor(predicted(i));
  }

  // The multinomial log-likelihood, the sum of weight * observed fraction * log(partiality).
  double log_likelihood(const RockingCurve& trial) const {
    return ordered_sum(size(), 200, 0.0, [&](double& sum, size_t i) {
      const ReferenceSpot& reference = *sample_[i];
      const double scale = per_frame(i, trial, factors_[i]);
      double total = 0, logs = 0;
      for (size_t k = 0; k < reference.slices.size(); ++k) {
        if (!reference.slices[k].is_whole) continue;
        const double fraction = fraction_on(i, k, trial, scale);
        total += fraction;
        logs += reference.fractions[k] * std::log(fraction);
      }
      sum += reference.weight * (logs - std::log(total));
    });
  }

  // One spot's derivative of that by the logarithm of its width, and its Fisher information.
  std::pair<double, double> width_score(size_t i, const RockingCurve& trial, double factor) const {
    constexpr double kStep = 0.05;
    const ReferenceSpot& reference = *sample_[i];
    const double scale = per_frame(i, trial, factor);
    double total = 0, slopes = 0, squares = 0, score = 0;
    for (size_t k = 0; k < reference.slices.size(); ++k) {
      if (!reference.slices[k].is_whole) continue;
      const double wide = fraction_on(i, k, trial, scale * (1 - kStep));
      const double narrow = fraction_on(i, k, trial, scale * (1 + kStep));
      const double fraction = (wide + narrow) / 2, slope = (wide - narrow) / (2 * kStep * fraction);
      total += fraction;
      slopes += fraction * slope;
      squares += fraction * square(slope);
      score += reference.fractions[k] * slope;
    }
    return {reference.weight * (score - slopes / total),
            reference.weight * (squares / total - square(slopes / total))};
  }

 private:
  double per_frame(size_t i, const RockingCurve& trial, double factor) const {
    const Prediction& p = predicted(i);
    return experiment_.scan.width * std::abs(p.zeta) /
           (factor * trial.width(p.d, experiment_.beam));
  }
  double fraction_on(size_t i, size_t slice, const RockingCurve& trial, double scale) const {
    const double end = sample_[i]->slices[slice].frame - predicted(i).z;
    return trial.slice((end - 1) * scale, end * scale).partiality + kStrayFraction;
  }

  const Experiment& experiment_;
  std::vector<const ReferenceSpot*> sample_;
  std::vector<double> factors_;
  double typical_d_ = 1;
};

// The curve of maximum likelihood.
RockingCurve best_curve(const RockingFit& fit, double rough_width) {
  const double start = std::log(rough_width);
  const RockingParameters lowest{start - 2.5, 0, 0, 0, 0};
  const RockingParameters highest{start + 2.5, 1, 2, 1, 0.2};
  RockingParameters best{start, 0.1, 0, 0.1, 0};
  double likelihood = fit.log_likelihood(fit.curve(best));
  // A pattern search, which halves its steps when none helps. The likelihood is no sum of squares
  // and its parameters have bounds, so neither Gauss-Newton nor L-BFGS applies.
  double scale = 1;
  for (int round = 0; round < 40 && scale > 0.04; ++round) {
    const RockingParameters before = best;
    for (size_t k = 0; k < best.size(); ++k) {
      for (const double sign : {1.0, -1.0}) {
        RockingParameters trial = best;
        trial[k] = std::clamp(best[k] + sign * scale * kFirstSteps[k], lowest[k], highest[k]);
        const double value = trial == best ? likelihood : fit.log_likelihood(fit.curve(trial));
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

// The five traceless symmetric matrices.
Mat3 traceless(size_t n) {
  const Vec3 &a = kUnitVectors[n % 3], &b = kUnitVectors[(n + 1) % 3];
  return n < 3 ? outer(a, b) + outer(b, a) : outer(a, a) - outer(b, b);
}

// Fisher scoring for the logarithm of each spot's width. Its errors are scaled to the residuals,
// since the spots' weights are only relative.
class VariationFit {
 public:
  VariationFit(const Experiment& experiment, const RockingFit& fit, const RockingCurve& curve,
               bool grows, bool is_anisotropic)
      : fit_(fit), curve_(curve), model_{SpotResponses(experiment)} {
    const Scan& scan = experiment.scan;
    const double intervals =
        std::clamp(std::round(scan.span() / kGrowthSpacing), 1.0, kMaxGrowthIntervals);
    model_.spline = {scan.z_begin(), scan.z_end(), grows ? static_cast<int>(intervals) : 0};
    model_.growth.resize(model_.spline.size());
    model_.is_anisotropic = is_anisotropic;
    for (int cycle = 0; cycle < 5; ++cycle) step();
  }

  const MosaicModel& model() const { return model_; }
  int size() const { return model_.spline.size() + (model_.is_anisotropic ? 5 : 0); }
  /// The mean of score^2 / information over the spots, by which chi-squared is too large.
  double dispersion() const { return dispersion_; }

 private:
  struct Sums {
    NormalEquations equations;
    double squares = 0, information = 0;
    void operator+=(const Sums& other) {
      equations += other.equations;
      squares += other.squares;
      information += other.information;
    }
  };

  void step() {
    const int knots = model_.spline.size();
    Sums sums =
        ordered_sum(fit_.size(), 200, Sums{NormalEquations(size())}, [&](Sums& own, size_t i) {
          const Prediction& p = fit_.predicted(i);
          const auto [score, information] = fit_.width_score(i, curve_, model_.width_factor(p));
          if (information < 1e-9) return;
          std::vector<double> row(size());
          const SplineBasis::Weights at = model_.spline.at(p.z);
          for (int k = 0; k < at.count; ++k) row[at.first + k] = at.value[k];
          const Vec3 axis = root_ * model_.responses.of(p.impact.panel, p.s1, p.z).z;
          for (int k = knots; k < size(); ++k) {
            row[k] = axis.dot(traceless(k - knots) * axis) / axis.length_squared();
          }
          own.equations.add(row, std::clamp(score / information, -3.0, 3.0), information);
          own.squares += square(score);
          own.information += information;
        });
    dispersion_ = std::max(sums.squares / (sums.information + 1e-9), 1.0);
    // No parameter is expected to change a width by much more than a factor of two.
    totals_.resize(size());
    for (int k = 0; k < size(); ++k) {
      sums.equations.restrain(k, -totals_[k], 0.5 / std::sqrt(dispersion_));
    }
    const auto shifts = sums.equations.solve().value_or(std::vector<double>(size()));
    Mat3 stretch = Mat3::identity();
    for (int k = 0; k < size(); ++k) {
      const double shift = std::clamp(shifts[k], k < knots ? -0.5 : -0.25, k < knots ? 0.5 : 0.25);
      totals_[k] += shift;
      if (k < knots) model_.growth[k] += shift;
      if (k >= knots) stretch = stretch + traceless(k - knots) * shift;
    }
    root_ = stretch * root_;
    model_.tensor = root_.transposed() * root_;
  }

  const RockingFit& fit_;
  const RockingCurve& curve_;
  MosaicModel model_;
  Mat3 root_ = Mat3::identity();
  std::vector<double> totals_;
  double dispersion_ = 1;
};

// The best of no variation, growth, anisotropy and both, by Schwarz's criterion.
MosaicModel learn_variation(const Experiment& experiment, const RockingFit& fit,
                            const RockingCurve& curve) {
  MosaicModel best{SpotResponses(experiment)};
  // With electrons a width is set by the crystal's thickness and by multiple scattering, and
  // differs from one reflection to the next in ways that no mosaic spread describes.
  if (experiment.scan.span() < kMinVariationSpan || experiment.beam.probe == Probe::electron) {
    return best;
  }
  const VariationFit both(experiment, fit, curve, true, true);
  std::vector<double> logs(fit.size());
  for (size_t i = 0; i < logs.size(); ++i) {
    logs[i] = std::log(both.model().width_factor(fit.predicted(i)));
  }
  const double middle = median(logs);
  if (!(kSigmaPerMad * median_of(logs, [&](double x) { return std::abs(x - middle); }) >
        kMinWidthVariation)) {
    return best;
  }
  const auto merit = [&](const MosaicModel& model, int parameters) {
    RockingFit varied = fit;
    varied.set_variation(model);
    return 2 * varied.log_likelihood(curve) / both.dispersion() -
           required_gain(parameters, static_cast<double>(fit.size()));
  };
  double bar = merit(best, 1);
  for (const VariationFit& trial : {VariationFit(experiment, fit, curve, true, false),
                                    VariationFit(experiment, fit, curve, false, true), both}) {
    const double own = merit(trial.model(), trial.size());
    if (own <= bar) continue;
    bar = own;
    best = trial.model();
  }
  return best;
}

}  // namespace

void learn_rocking(const Experiment& experiment, const std::vector<ReferenceSpot>& references,
                   double rough_width, bool may_vary, ProfileModel& model) {
  RockingFit fit(experiment, references);
  model.curve = best_curve(fit, rough_width);
  if (may_vary) model.mosaic = learn_variation(experiment, fit, model.curve);
  if (model.mosaic.varies()) {
    // The first curve had tails that stood for the variation, and that blunted its fit.
    fit.set_variation(model.mosaic);
    model.curve = best_curve(fit, rough_width);
    model.mosaic = learn_variation(experiment, RockingFit(experiment, references), model.curve);
    fit.set_variation(model.mosaic);
    model.curve = best_curve(fit, rough_width);
  }
  model.cutoff = model.curve.half_range(kRockingLoss);
}

}  // namespace harker
