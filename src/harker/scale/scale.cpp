#include "harker/scale/scale.h"

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/combine_estimates.h"
#include "harker/scale/residual_scales.h"

namespace harker {
namespace {

using Sets = std::vector<std::span<Observation>>;

// Samples keep the time of a fit from growing with the data. The scale model's sample has this many
// observations and more for each parameter; the error model has only two parameters.
constexpr size_t kScaleSample = 30000, kSamplePerParameter = 50, kErrorSample = 40000;
// A real difference between Friedel mates is no error, so the error model keeps them apart as long
// as that leaves this many sets.
constexpr size_t kMinAnomalousSets = 2000;
constexpr double kAnyIOverSigma = -1e9;

// An even sample, of about `max_count` observations, from the sets with two or more and with at
// least this mean I/sigma.
Sets sample_sets(Equivalents& equivalents, bool anomalous, double min_i_over_sigma,
                 size_t max_count) {
  const Sets all =
      ordered_collect<std::span<Observation>>(equivalents.size(), 512, [&](Sets& found, size_t i) {
        for (const auto set : sets_to_compare(equivalents[i], anomalous)) {
          // Whole sets are chosen, since choosing observations by I/sigma would favour the lucky.
          double i_over_sigma = 0;
          for (const Observation& o : set) i_over_sigma += o.raw.value / std::sqrt(o.raw.variance);
          if (set.size() > 1 &&
              i_over_sigma >= min_i_over_sigma * static_cast<double>(set.size())) {
            found.push_back(set);
          }
        }
      });
  size_t observations = 1;
  for (const auto& set : all) observations += set.size();
  Sets sample;
  for (const size_t i : spread_indices(all.size(), all.size() * max_count / observations)) {
    sample.push_back(all[i]);
  }
  return sample;
}

// The strongest sets that still give enough observations.
Sets sets_to_fit(Equivalents& equivalents, bool anomalous, size_t wanted) {
  Sets sets;
  for (const double min_i_over_sigma : {8.0, 4.0, 2.0, 1.0}) {
    sets = sample_sets(equivalents, anomalous, min_i_over_sigma, wanted);
    size_t observations = 0;
    for (const auto& set : sets) observations += set.size();
    if (10 * observations >= 8 * wanted) break;
  }
  return sets;
}

void reject_in(const Sets& sets, const ErrorModel& errors) {
  parallel_each(sets.size(), 64, [&](size_t i) { reject_outliers(sets[i], errors); });
}

UnsetVector<Observation> observations_to_scale(const std::vector<Sweep>& sweeps,
                                               const ResolutionRange& range) {
  UnsetVector<Observation> observations = gather_observations(sweeps, range);
  scale_profile_fits_to_sums(observations, sweeps.size());
  return observations;
}

std::vector<Observation> scaled_composites(const std::vector<Sweep>& sweeps,
                                           const ResolutionRange& range, const ScaleFit& fit,
                                           const ErrorModel& errors) {
  std::vector<Observation> all;
  for (uint32_t n = 0; n < sweeps.size(); ++n) {
    if (sweeps[n].composites.empty()) continue;
    for (Observation o :
         gather_observations({{sweeps[n].experiment, {}, sweeps[n].composites}}, range)) {
      o.sweep = n;
      const std::span<Observation> alone(&o, 1);
      fit.apply({&alone, 1});
      errors.set_variances(alone);
      all.push_back(o);
    }
  }
  return all;
}

FrameScales frame_scales(const Experiment& experiment, size_t sweep, const ScaleModel& model,
                         std::span<const double> parameters, const ResidualScales& residual) {
  FrameScales frames;
  const double power = model.flux_power(parameters, sweep);
  for (int i = 0; i < experiment.scan.frames.count(); ++i) {
    const auto [factor, b_factor] =
        model.scale_and_b(parameters, sweep, experiment.scan.z_begin() + i + 0.5);
    const bool has_own = !residual.frames.empty() && !residual.frames[sweep].empty();
    frames.fluctuation.push_back(
        (experiment.flux.empty() ? 1 : std::pow(experiment.flux[i], power)) *
        (has_own ? std::exp(residual.frames[sweep][i]) : 1));
    frames.scale.push_back(factor * frames.fluctuation.back());
    frames.b.push_back(b_factor);
  }
  return frames;
}

}  // namespace

Cell mean_cell(const std::vector<Sweep>& sweeps) {
  Matrix<Indices, Indices> sum;
  for (const Sweep& sweep : sweeps) sum = sum + sweep.experiment.indexed_crystal().cell().metric();
  return sweeps.at(0).experiment.indexed_crystal().group.laue_group().symmetrized(
      Cell::of(sum * (1 / static_cast<double>(sweeps.size()))));
}

ScaleResult scale(const std::vector<Sweep>& sweeps, const ScaleOptions& options) {
  ScaleResult result{sweeps.at(0).experiment.indexed_crystal().group, mean_cell(sweeps)};
  result.equivalents =
      Equivalents(observations_to_scale(sweeps, options.range), result.group, result.cell);
  Equivalents& equivalents = result.equivalents;
  if (equivalents.size() == 0) {
    throw NoResult("no_intensities",
                   "No reflection has an intensity. Check the resolution limits and the frames "
                   "asked for, and that the files are integrated ones.");
  }
  const ScaleModel model(sweeps, equivalents.observations());
  const Sets strong =
      sets_to_fit(equivalents, options.anomalous,
                  kScaleSample + kSamplePerParameter * static_cast<size_t>(model.size()));
  Sets typical = sample_sets(equivalents, true, kAnyIOverSigma, kErrorSample);
  if (!options.anomalous && typical.size() < kMinAnomalousSets) {
    typical = sample_sets(equivalents, false, kAnyIOverSigma, kErrorSample);
  }

  ScaleFit fit(model, strong);
  ErrorModel errors{1, 0.1};
  ResidualScales residual;
  // Scales, the error model and outliers depend on one another, and are found in turn.
  for (int round = 0; round < 3; ++round) {
    result.converged = fit.refine(errors);
    fit.apply(typical);
    // The first errors are a guess, which may be far too small to judge outliers by.
    if (round > 0) reject_in(typical, errors);
    const auto fitted = fit_error_model(typical, errors);
    result.errors_are_fitted = fitted.has_value();
    errors = fitted.value_or(errors);
    reject_in(strong, errors);
    if (round == 1 && result.errors_are_fitted) {
      residual = fit_residual_scales(sweeps, strong, errors, equivalents.observations());
    }
    if (round > 0) continue;
    combine_estimates(equivalents.observations(), best_crossover(fit, strong, errors));
  }

  result.errors = result.errors_are_fitted ? errors : ErrorModel();

  fit.normalise();
  const Sets all =
      ordered_collect<std::span<Observation>>(equivalents.size(), 512, [&](Sets& found, size_t i) {
        for (const auto set : sets_to_compare(equivalents[i], options.anomalous)) {
          if (!set.empty()) found.push_back(set);
        }
      });
  fit.apply(all);
  reject_in(all, result.errors);

  for (size_t n = 0; n < sweeps.size(); ++n) {
    result.frames.push_back(
        frame_scales(sweeps[n].experiment, n, model, fit.parameters(), residual));
  }
  result.composites = scaled_composites(sweeps, options.range, fit, result.errors);
  result.module_scales = std::move(residual.modules);
  result.detector_surface = std::move(residual.surface);
  return result;
}

}  // namespace harker
