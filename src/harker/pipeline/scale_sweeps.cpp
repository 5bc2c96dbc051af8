#include "harker/pipeline/scale_sweeps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/scale/damage.h"
#include "harker/scale/duplicates.h"
#include "harker/scale/ice_outliers.h"
#include "harker/scale/outlier_sweeps.h"
#include "harker/symmetry/common_indexing.h"

namespace harker {
namespace {

// Fewer rejections on the ice rings may be chance, or a feature of the structure.
constexpr size_t kMinIceOutliers = 5;

Dataset without_other_cells(Dataset dataset, Log& log) {
  const std::vector<size_t> most = group_by_cell(dataset.sweeps).front().members;
  if (2 * most.size() <= dataset.sweeps.size()) return dataset;
  for (size_t n = dataset.sweeps.size(); n-- > 0;) {
    if (std::ranges::binary_search(most, n)) continue;
    const Cell cell = dataset.sweeps[n].experiment.indexed_crystal().cell();
    dataset = without_sweep(std::move(dataset), n,
                            fmt::format("Its cell, {}, is not that of most sweeps, so it was left "
                                        "out. Process it on its own.",
                                        cell.text()),
                            log);
  }
  return dataset;
}

Dataset without_duplicates(Dataset dataset, Log& log) {
  for (auto copies = find_duplicate_sweeps(dataset.sweeps); !copies.empty(); copies.pop_back()) {
    const std::string why =
        fmt::format("It is a duplicate of sweep {}, in whole or in large part, so it was left out.",
                    dataset.records[copies.back().original].position + 1);
    dataset = without_sweep(std::move(dataset), copies.back().copy, why, log);
  }
  for (size_t n = 0; n < dataset.sweeps.size(); ++n) {
    // Only a file can list a row twice.
    if (dataset.records[n].statistics.integration) continue;
    if (const size_t count = remove_repeated_rows(dataset.sweeps[n]); count > 0) {
      log.warn("duplicate_data", fmt::format("{} rows are given twice, and are used once.", count),
               dataset.records[n].position);
    }
  }
  return dataset;
}

void log_reindexing(const ScaledSweeps& scaled, Log& log) {
  const PriorKnowledge& prior = scaled.dataset.prior;
  if (!scaled.symmetry || !prior.has_own_setting || scaled.symmetry->changes[0] == BasisChange()) {
    return;
  }
  log.note(fmt::format("The data were reindexed by {}, {}.", scaled.symmetry->changes[0].text(),
                       prior.reference
                           ? "to agree with the reference"
                           : "since their own axes do not suit " + scaled.symmetry->group.name()));
}

// Null, with the reason logged, if there is nothing to scale.
std::unique_ptr<ScaleResult> fit_scales(const Dataset& dataset, const MergeOptions& options,
                                        Context& context) {
  const TimedStep step(context, "scale");
  try {
    return std::make_unique<ScaleResult>(
        scale(dataset.sweeps, {dataset.prior.range, options.anomalous}));
  } catch (const NoResult& failure) {
    context.log.fail(failure);
    return nullptr;
  }
}

// An outlier sweep may have decided the symmetry, so that is found again after each.
ScaledSweeps without_outlier_sweeps(ScaledSweeps scaled, const MergeOptions& options,
                                    Context& context) {
  while (scaled.scales) {
    const auto outlier = find_outlier_sweep(*scaled.scales);
    if (!outlier) break;
    if (scaled.dataset.sweeps.size() == 2) {
      context.log.warn(
          "sweeps_disagree",
          fmt::format("The two sweeps' intensities correlate at only {:.2f}, noise aside. "
                      "They may be of different structures: process them apart.",
                      outlier->cc));
      break;
    }
    scaled.scales.reset();
    Dataset rest = without_sweep(
        std::move(scaled.dataset), outlier->sweep,
        fmt::format("Its intensities correlate with the other sweeps' at {:.2f}, and theirs "
                    "with each other at {:.2f}, so it was left out. Process it on its own.",
                    outlier->cc, outlier->others_cc),
        context.log);
    scaled = symmetrize_and_scale(std::move(rest), options, context);
  }
  return scaled;
}

ScaledSweeps without_damaged_frames(ScaledSweeps scaled, const MergeOptions& options,
                                    Context& context) {
  if (!scaled.scales) return scaled;
  Dataset& dataset = scaled.dataset;
  const auto damaged = [&] {
    const TimedStep step(context, "scale");
    return find_damaged_frames(dataset.sweeps, *scaled.scales);
  }();
  if (damaged.empty()) return scaled;
  for (const auto& [n, frames, chi_squared] : damaged) {
    dataset.sweeps[n] = without_frames(
        std::move(dataset.sweeps[n]), dataset.records[n], {frames},
        {"radiation_damage",
         fmt::format("The intensities on frames {}-{} have changed: they differ from the early "
                     "ones {:.1f} times as much as those do among themselves. The data are "
                     "complete without them, so they were left out; --no-repair keeps them.",
                     frames.first, frames.last, std::sqrt(chi_squared))},
        context.log);
  }
  // The old observations go first, so that two sets are never in memory.
  scaled.scales.reset();
  scaled.scales = fit_scales(dataset, options, context);
  return scaled;
}

ScaledSweeps without_ice(ScaledSweeps scaled, Context& context) {
  if (!scaled.scales) return scaled;
  const TimedStep step(context, "scale");
  const IceOutliers ice = reject_ice(*scaled.scales);
  if (ice.reflections == 0) return scaled;
  const auto total = static_cast<double>(scaled.scales->equivalents.size());
  const double kept = total - static_cast<double>(ice.reflections);
  context.log.repaired({"ice_rings", std::nullopt, "unique reflections", {total}, {kept}},
                       ice.reflections < kMinIceOutliers
                           ? ""
                           : fmt::format("{} reflections on the rings of ice at {:.2f} A are "
                                         "unlike any beside them, and were left out.",
                                         ice.reflections, fmt::join(ice.spacings, ", ")));
  return scaled;
}

void log_poor_fit(const ScaleResult& scales, Log& log) {
  if (!scales.errors_are_fitted) {
    log.warn("too_few_repeats",
             "Too few reflections were measured twice to fit scales and errors well. The "
             "sigmas are from counting, with 3% added. Add more frames or sweeps.");
  } else if (!scales.converged) {
    log.warn(
        "scaling_not_converged",
        fmt::format("Scaling had not converged when it stopped, with an ISa of {:.1f}. Look at the "
                    "scales by frame, and leave out those that jump (--exclude-frames).",
                    scales.errors.isa()));
  }
}

}  // namespace

ScaledSweeps symmetrize_sweeps(Dataset dataset, bool repairs, Context& context) {
  if (dataset.sweeps.empty()) return {std::move(dataset)};
  const TimedStep step(context, "symmetry");
  dataset = without_duplicates(std::move(dataset), context.log);
  if (repairs && !dataset.is_sorted) dataset = without_other_cells(std::move(dataset), context.log);
  const PriorKnowledge& prior = dataset.prior;
  // A cluster keeps the axes that it was given together with the others.
  const bool is_reindexed = dataset.records.front().statistics.membership.has_value();
  SymmetryResult symmetry;
  try {
    symmetry = find_symmetry(dataset.sweeps, {prior.crystal, prior.range, prior.reference.get(),
                                              prior.has_own_setting || is_reindexed});
  } catch (const NoResult& failure) {
    context.log.fail(failure);
    return {std::move(dataset)};
  }
  symmetry.apply(dataset.sweeps);
  // The report gives each operator from the indices as integrated, through any earlier reindexing.
  for (size_t n = 0; n < dataset.sweeps.size(); ++n) {
    BasisChange& total = dataset.records[n].reindexing;
    symmetry.changes[n] = total = symmetry.changes[n] * total;
  }
  ScaledSweeps result{std::move(dataset), std::move(symmetry)};
  // One of many crystals is reindexed only to agree with the others.
  if (!result.dataset.is_sorted) log_reindexing(result, context.log);
  return result;
}

ScaledSweeps symmetrize_and_scale(Dataset dataset, const MergeOptions& options, Context& context) {
  ScaledSweeps result = symmetrize_sweeps(std::move(dataset), options.repairs, context);
  if (result.symmetry) result.scales = fit_scales(result.dataset, options, context);
  return result;
}

ScaledSweeps scale_sweeps(ScaledSweeps scaled, const MergeOptions& options, Context& context) {
  if (!scaled.scales) scaled = symmetrize_and_scale(std::move(scaled.dataset), options, context);
  if (options.repairs) {
    if (!scaled.dataset.is_sorted) {
      scaled = without_outlier_sweeps(std::move(scaled), options, context);
    }
    scaled = without_damaged_frames(std::move(scaled), options, context);
    scaled = without_ice(std::move(scaled), context);
  }
  if (scaled.scales) log_poor_fit(*scaled.scales, context.log);
  return scaled;
}

}  // namespace harker
