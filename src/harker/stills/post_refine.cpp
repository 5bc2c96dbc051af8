#include "harker/stills/post_refine.h"

#include "harker/core/gauss_newton.h"
#include "harker/core/parallel.h"
#include "harker/core/small_system.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The parameters of the rocking curve's shape, whose means are refined.
constexpr size_t kShapes = kPartialityParameters - kLogSize;
// The mean curve stays between nearly Gaussian and somewhat beyond Lorentzian.
constexpr double kMinTail = 0.01, kMaxTail = 1.5;
// The width of a bin of excitation error, in widths of the curve.
constexpr double kDistanceStep = 0.4;
// The fit has converged when a cycle changes the partialities by less than the first of these,
// r.m.s., and the curve's variance at low resolution by less than the second fraction.
constexpr double kConvergedPartiality = 0.005, kConvergedWidth = 0.1;
// A wrong curve errs the same way in every tail, which no scatter shows. So no bin's variance falls
// below this fraction of the greatest at its resolution.
constexpr double kMinVarianceFraction = 0.2;
// The merged intensities change after each cycle, so a crystal need not converge within one.
constexpr int kStepsPerCycle = 2;
// The largest shift of a logarithm in one step, for a crystal and for the mean, since the
// linearisation holds no further.
constexpr double kMaxLogShift = 0.4, kMaxMeanLogShift = 0.5;
// An observation's weight is halved at this chi^2, so that outliers hardly pull.
constexpr double kHalfWeightResidual = 9;
// An observation whose full signal, squared, is under this fraction of its background variance says
// nothing of the crystal. One in so many is kept even so, to show how large that variance is.
constexpr double kMinSignalSquared = 0.3;
constexpr size_t kWeakStride = 8;
// The background's factor is learnt where the background is over this fraction of the variance, so
// that little else could be to blame.
constexpr double kMinBackgroundFraction = 0.8;
// Below these an observation is left out, since dividing by them would only amplify its noise.
constexpr double kMinUsedPartiality = 1e-3, kMinUsedScale = 1e-6;
// A crystal is rejected if its correlation with the others, over enough pairs, is under this
// fraction of the median, and three standard errors of Fisher's z below it.
constexpr size_t kMinPairs = 15;
constexpr double kMinRelativeCorrelation = 0.5;

// Sums for one step of Fisher's scoring in the logarithm of one part of the variance.
struct VarianceSums {
  double excess = 0, information = 0;

  void add(double part, double z2) {
    excess += part * (std::min(z2, kMaxPartialChiSquared) - 1);
    information += part * part;
  }
  VarianceSums& operator+=(const VarianceSums& other) {
    excess += other.excess;
    information += other.information;
    return *this;
  }
  // The factor on that part. The damping is a prior's information, and the limits keep one step
  // small.
  double factor(double damping) const {
    return std::clamp(1 + excess / (information + damping), 0.5, 2.5);
  }
};

// The median 1/d^2 of a crystal's observations with I > 3 sigma.
double strong_median_s2(const StillCrystal& crystal) {
  std::vector<double> strong;
  for (const StillObservation& o : crystal.observations) {
    if (o.counts > 0 && square(o.counts) > 9 * o.variance()) {
      strong.push_back((crystal.basis * o.hkl().real()).length_squared());
    }
  }
  return median(std::move(strong));
}

}  // namespace

struct PostRefinement::Sums {
  SmallSystem<kShapes> shapes;
  std::array<VarianceSums, kZones * kDistances> partiality;
  VarianceSums background;
  double changes = 0, count = 0;

  Sums& operator+=(const Sums& other) {
    shapes += other.shapes;
    for (size_t i = 0; i < partiality.size(); ++i) partiality[i] += other.partiality[i];
    background += other.background;
    changes += other.changes;
    count += other.count;
    return *this;
  }
};

// Refines one crystal against the others, as they were last merged.
class PostRefinement::Crystal {
 public:
  Crystal(PostRefinement& all, size_t n) : all_(all), state_(all.states_[n]) {
    const StillCrystal& crystal = all.crystals_[n];
    const Vec3 across = perpendicular(crystal.s0), up = crystal.s0.unit().cross(across);
    const auto rows = all.partials().of_crystal(n);
    for (size_t i = 0; i < rows.size(); ++i) {
      const PartialIntensity& row = rows[i];
      const IntensityPrior prior = all.partials().prior_without(row);
      const double full_signal =
          row.scaled_partiality / std::max(row.partiality, 1e-6F) * prior.mean;
      if (square(full_signal) < kMinSignalSquared * row.background_variance &&
          i % kWeakStride != 0) {
        continue;
      }
      terms_.push_back({{crystal, crystal.observations[i].hkl(), across, up}, prior, &row});
    }
  }

  void refine(Sums& sums) {
    SmallSystem<kPartialityParameters> system;
    for (int step = 0; step < kStepsPerCycle; ++step) {
      system = equations();
      const PartialityParameters shifts = limit_shifts(system.solve(), [&](size_t i) {
        return i < kLogSize ? all_.sigmas_[i] / 2 : kMaxLogShift;
      });
      for (size_t i = 0; i < shifts.size(); ++i) state_.parameters[i] += shifts[i];
    }
    // The crystal's part in the equations for the mean shape, with its own parameters eliminated.
    for (size_t i = kLogSize; i < kPartialityParameters; ++i) {
      const PartialityParameters covariances = system.covariances(i);
      const double precision = 1 / square(all_.sigmas_[i]);
      SmallSystem<kShapes>::Row row{};
      for (size_t j = kLogSize; j < kPartialityParameters; ++j) {
        row[j - kLogSize] =
            precision * ((i == j ? 1 : 0) - covariances[j] / square(all_.sigmas_[j]));
      }
      sums.shapes.add_equation(i - kLogSize, row,
                               precision * (state_.parameters[i] - all_.mean_[i]));
    }
    add_errors(sums);
  }

  /// The correlation of the crystal's normalised intensities with the others', where both are known
  /// fairly well. The asinh keeps a few strong ones from deciding it.
  Correlation agreement() const {
    Correlation correlation;
    for (const Term& t : terms_) {
      const double expected = all_.partials().uniques()[t.row->unique].expected;
      const double noise = t.row->background_variance / square(t.row->scaled_partiality * expected);
      if (t.row->partiality > 0.3 && noise < 1 && t.prior.variance < 0.3 * square(expected)) {
        correlation.add(std::asinh(t.row->full_intensity() / expected),
                        std::asinh(t.prior.mean / expected), t.row->partiality / (noise + 0.3));
      }
    }
    return correlation;
  }

 private:
  struct Term {
    PartialityGeometry geometry;
    IntensityPrior prior;
    const PartialIntensity* row;
  };
  struct Residual {
    double expected, variance, z2;
    /// The partiality's part of the variance, and its bin.
    double partiality_variance;
    size_t bin;
  };

  Residual residual_of(const Term& t, const PartialityModel::Factors& s) const {
    const size_t bin = all_.bin_of(t.geometry.s2, s.distance);
    const double factor = s.scale * s.partiality, expected = factor * t.prior.mean;
    const double partiality_variance = state_.variance_factor * all_.partiality_variances_[bin] *
                                       square(s.scale) * (square(t.prior.mean) + t.prior.variance);
    const double variance = t.row->background_variance + t.row->variance_per_count * expected +
                            partiality_variance + square(factor) * t.prior.variance;
    return {expected, variance, square(t.row->value - expected) / variance, partiality_variance,
            bin};
  }

  SmallSystem<kPartialityParameters> equations() const {
    const PartialityModel model(state_.parameters);
    SmallSystem<kPartialityParameters> system;
    PartialityParameters derivatives;
    for (const Term& t : terms_) {
      const Residual m = residual_of(t, model.at(t.geometry, &derivatives));
      if (!(m.expected > 0)) continue;
      system.add(derivatives, t.row->value / m.expected - 1,
                 square(m.expected) / m.variance / (1 + m.z2 / kHalfWeightResidual));
    }
    for (size_t i = 0; i < kPartialityParameters; ++i) {
      system.restrain(i, all_.mean_[i] - state_.parameters[i], all_.sigmas_[i]);
    }
    return system;
  }

  void add_errors(Sums& sums) {
    const PartialityModel model(state_.parameters);
    VarianceSums own;
    for (const Term& t : terms_) {
      const PartialityModel::Factors factors = model.at(t.geometry);
      const Residual m = residual_of(t, factors);
      own.add(m.partiality_variance / m.variance, m.z2);
      sums.partiality[m.bin].add(m.partiality_variance / m.variance, m.z2);
      if (t.row->background_variance > kMinBackgroundFraction * m.variance) {
        sums.background.add(t.row->background_variance / m.variance, m.z2);
      }
      sums.changes += square(factors.partiality - t.row->partiality);
      ++sums.count;
    }
    // A prior draws the crystal's variance factor to 1.
    constexpr double kPrior = 10;
    own.excess -= kPrior * std::log(state_.variance_factor);
    state_.variance_factor *= own.factor(kPrior);
  }

  const PostRefinement& all_;
  State& state_;
  std::vector<Term> terms_;
};

PostRefinement::PostRefinement(std::span<const StillCrystal> crystals)
    : crystals_(crystals), states_(crystals.size()) {
  std::vector<double> middles;
  for (const size_t n : spread_indices(crystals.size(), 200)) {
    middles.push_back(strong_median_s2(crystals[n]));
  }
  const double middle = median_of(middles, std::identity());
  if (std::isfinite(middle)) median_s2_ = middle;
  const auto usual = [&](double Rocking::* part) {
    return median_of(crystals, [&](const StillCrystal& c) { return c.rocking.*part; });
  };
  const double mosaicity = usual(&Rocking::mosaicity);
  // Strong inner spots show far out in their tails, and so overstate the size.
  mean_[kLogSize] = std::log(0.5 * usual(&Rocking::size));
  mean_[kLogMosaicity] = std::log(mosaicity);
  mean_[kLogBandwidth] = std::log(std::max(usual(&Rocking::bandwidth), 0.5 * mosaicity));
  mean_[kLogTail] = std::log(0.15);
  for (State& state : states_) state.parameters = mean_;
  // The priors' standard deviations, in the order of PartialityParameter.
  sigmas_ = {1.5, 1.5 / median_s2_, mosaicity, mosaicity, 1e-3, 0.3, 0.3, 0.15, 0.15};
  // The starting variances are greatest on the curve's flanks, where an error of orientation counts
  // most.
  for (size_t bin = 0; bin < partiality_variances_.size(); ++bin) {
    const double x = (static_cast<double>(bin % kDistances) + 0.5) * kDistanceStep;
    partiality_variances_[bin] = (0.06 + 0.12 * x * x) * std::exp(-x * x) + 1e-3;
  }
}

size_t PostRefinement::bin_of(double s2, double distance) const {
  // The few inner reflections are the sharpest, and their errors are their own.
  size_t zone = 0;
  for (double edge = median_s2_ / 64; zone + 1 < kZones && s2 > edge; ++zone) edge *= 2.5;
  return zone * kDistances +
         static_cast<size_t>(std::min(distance / kDistanceStep, kDistances - 1.0));
}

void PostRefinement::update_partialities() {
  parallel_for(crystals_.size(), [&](size_t n) {
    const StillCrystal& crystal = crystals_[n];
    const State& state = states_[n];
    const Vec3 across = perpendicular(crystal.s0), up = crystal.s0.unit().cross(across);
    const PartialityModel model(state.parameters);
    const StillObservation* o = crystal.observations.data();
    for (PartialIntensity& row : partials_.of_crystal(n)) {
      const PartialityGeometry geometry(crystal, o->hkl(), across, up);
      const auto [scale, partiality, distance] = model.at(geometry);
      const bool is_used =
          !state.is_rejected && partiality > kMinUsedPartiality && scale > kMinUsedScale;
      row.scaled_partiality = is_used ? static_cast<float>(scale * partiality) : 0;
      row.partiality = static_cast<float>(partiality);
      row.background_variance =
          static_cast<float>(background_factor_ * o->background_variance * square(o->correction));
      row.partiality_variance =
          static_cast<float>(state.variance_factor * square(scale) *
                             partiality_variances_[bin_of(geometry.s2, distance)]);
      ++o;
    }
  });
  partials_.fit_trend();
}

// Gives each crystal a starting scale, from its sum of intensities.
void PostRefinement::scale_to_trend() {
  parallel_for(crystals_.size(), [&](size_t n) {
    double recorded = 0, expected = 0, variance = 0;
    for (const PartialIntensity& row : partials().of_crystal(n)) {
      const double mean = row.scaled_partiality * partials().uniques()[row.unique].expected;
      const double weight = row.partiality * mean / (row.background_variance + square(mean));
      recorded += weight * row.value;
      expected += weight * mean;
      variance += square(weight) * row.background_variance;
    }
    if (expected > 0) {
      states_[n].parameters[kLogScale] +=
          std::log(std::max(recorded, std::sqrt(variance)) / expected);
    }
  });
  is_scaled_ = true;
}

void PostRefinement::regroup(const LaueGroup& laue, const Cell& cell) {
  // The old table goes first, so that two are never held.
  partials_ = Partials();
  partials_ = Partials(crystals_, laue, cell);
  update_partialities();
  if (!is_scaled_) {
    scale_to_trend();
    update_partialities();
  }
  partials_.merge();
}

void PostRefinement::update_shared(const Sums& sums) {
  SmallSystem<kShapes> shapes = sums.shapes;
  for (size_t i = 0; i < kShapes; ++i) shapes.restrain(i, 0, 0.3);
  const auto shifts = limit_shifts(shapes.solve(), [](size_t) { return kMaxMeanLogShift; });
  for (size_t i = 0; i < kShapes; ++i) mean_[kLogSize + i] += shifts[i];
  mean_[kLogTail] = std::clamp(mean_[kLogTail], std::log(kMinTail), std::log(kMaxTail));
  background_factor_ *= sums.background.factor(20);

  // The table takes up what all crystals share, and the intensities the mean scale and B.
  const double variance_factor =
      median_of(states_, [](const State& s) { return s.variance_factor; });
  for (size_t bin = 0; bin < partiality_variances_.size(); ++bin) {
    partiality_variances_[bin] =
        std::clamp(partiality_variances_[bin] * sums.partiality[bin].factor(5), 1e-5, 1.0);
  }
  for (size_t zone = 0; zone < kZones; ++zone) {
    const auto own = std::span(partiality_variances_).subspan(zone * kDistances, kDistances);
    const double floor = kMinVarianceFraction * std::ranges::max(own);
    for (double& variance : own) variance = std::max(variance, floor);
  }
  for (const size_t i : {kLogScale, kRelativeB}) {
    const double middle = median_of(states_, [&](const State& s) { return s.parameters[i]; });
    for (State& state : states_) state.parameters[i] -= middle;
  }
  for (State& state : states_) state.variance_factor /= variance_factor;
}

void PostRefinement::refine(int max_cycles) {
  for (int cycle = 0; cycle < max_cycles; ++cycle) {
    const Rocking before = rocking_of(mean_);
    const Sums sums = ordered_sum(crystals_.size(), 1, Sums(), [&](Sums& own, size_t n) {
      if (!states_[n].is_rejected) Crystal(*this, n).refine(own);
    });
    update_shared(sums);
    update_partialities();
    partials_.merge();
    const double inner = median_s2_ / 64, k = crystals_.front().s0.length();
    const double ratio = rocking_of(mean_).variance(inner, k) / before.variance(inner, k);
    if (sums.changes < square(kConvergedPartiality) * sums.count &&
        std::abs(ratio - 1) < kConvergedWidth) {
      return;
    }
  }
}

size_t PostRefinement::reject_crystals() {
  std::vector<Correlation> agreements(crystals_.size());
  parallel_for(crystals_.size(), [&](size_t n) { agreements[n] = Crystal(*this, n).agreement(); });
  const double usual = median_of(agreements, [](const Correlation& c) {
    return c.count() >= kMinPairs ? c.value() : kNotMeasured;
  });
  size_t rejected = 0;
  for (size_t n = 0; n < crystals_.size(); ++n) {
    const auto pairs = static_cast<double>(agreements[n].count());
    const double own = agreements[n].value();
    states_[n].is_rejected = pairs >= kMinPairs && own < kMinRelativeCorrelation * usual &&
                             std::atanh(own) < std::atanh(usual) - 3 / std::sqrt(pairs - 3);
    rejected += static_cast<size_t>(states_[n].is_rejected);
  }
  update_partialities();
  partials_.merge();
  return rejected;
}

}  // namespace harker
