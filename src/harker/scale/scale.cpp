#include "harker/scale/scale.h"

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/blend.h"
#include "harker/scale/scale_fit.h"

namespace harker {
namespace {

using Sets = std::vector<std::span<Observation>>;

// An even sample of the sets that have something to compare, up to so many observations.
Sets sample_sets(Equivalents& equivalents, bool anomalous, double least_strength, size_t most) {
  const Sets all =
      ordered_collect<std::span<Observation>>(equivalents.size(), 2048, [&](Sets& found, size_t i) {
        for (const auto set : agreeing_sets(equivalents[i], anomalous)) {
          // The strength of the whole set, since a choice by each one's own would favour the lucky.
          double strength = 0;
          for (const Observation& o : set) strength += o.raw.value / std::sqrt(o.raw.variance);
          if (set.size() > 1 && strength >= least_strength * static_cast<double>(set.size())) {
            found.push_back(set);
          }
        }
      });
  size_t observations = 1;
  for (const auto& set : all) observations += set.size();
  Sets sample;
  for (const size_t i : spread_indices(all.size(), all.size() * most / observations)) {
    sample.push_back(all[i]);
  }
  return sample;
}

// The strongest sets that still give enough observations.
Sets sets_to_fit(Equivalents& equivalents, bool anomalous, size_t wanted) {
  Sets sets;
  for (const double least_strength : {8.0, 4.0, 2.0, 1.0}) {
    sets = sample_sets(equivalents, anomalous, least_strength, wanted);
    size_t observations = 0;
    for (const auto& set : sets) observations += set.size();
    if (10 * observations >= 8 * wanted) break;
  }
  return sets;
}

void reject_in(const Sets& sets, const ErrorModel& errors) {
  parallel_each(sets.size(), 512, [&](size_t i) { reject_outliers(sets[i], errors); });
}

UnsetVector<Observation> levelled_observations(const std::vector<Sweep>& sweeps,
                                               const ResolutionRange& range) {
  UnsetVector<Observation> observations = gather_observations(sweeps, range);
  level_estimates(observations, sweeps.size());
  return observations;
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
      Equivalents(levelled_observations(sweeps, options.range), result.group, result.cell);
  Equivalents& equivalents = result.equivalents;
  if (equivalents.size() == 0) {
    throw NoResult("no_intensities",
                   "No reflection has an intensity. Check the resolution limits and the frames "
                   "asked for, and that the files are integrated ones.");
  }
  const ScaleModel model(sweeps, equivalents.observations());
  const Sets strong =
      sets_to_fit(equivalents, options.anomalous, 30000 + 50 * static_cast<size_t>(model.size()));
  // A real difference between Friedel mates is no error, so they stay apart if there are enough.
  Sets typical = sample_sets(equivalents, true, -1e9, 40000);
  if (!options.anomalous && typical.size() < 2000) {
    typical = sample_sets(equivalents, false, -1e9, 40000);
  }

  ScaleFit fit(model, strong);
  ErrorModel errors{1, 0.1};

  for (int round = 0; round < 3; ++round) {
    result.converged = fit.refine(errors);
    fit.apply(typical);
    // The first errors are a guess, which may be far too small to judge outliers by.
    if (round > 0) reject_in(typical, errors);
    const auto fitted = fit_error_model(typical, errors);
    result.errors_are_fitted = fitted.has_value();
    errors = fitted.value_or(errors);
    reject_in(strong, errors);
    if (round > 0) continue;
    blend_estimates(equivalents.observations(), best_crossover(fit, strong, errors));
  }

  result.errors = result.errors_are_fitted ? errors : ErrorModel();

  fit.normalise();
  Sets all;
  for (size_t i = 0; i < equivalents.size(); ++i) {
    for (const auto set : agreeing_sets(equivalents[i], options.anomalous)) {
      if (!set.empty()) all.push_back(set);
    }
  }
  fit.apply(all);
  reject_in(all, result.errors);

  for (size_t n = 0; n < sweeps.size(); ++n) {
    FrameScales& frames = result.frames.emplace_back();
    const FrameRange& range = sweeps[n].experiment.scan.frames;
    for (int number = range.first; number <= range.last; ++number) {
      frames.scale.push_back(std::exp(model.log_scale_at(fit.parameters(), n, number - 0.5)));
      frames.b.push_back(model.b_at(fit.parameters(), n, number - 0.5));
    }
  }
  return result;
}

}  // namespace harker
