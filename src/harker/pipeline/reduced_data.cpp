#include "harker/pipeline/reduced_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/core/statistics.h"
#include "harker/pipeline/flaw_warnings.h"
#include "harker/pipeline/sweep_warnings.h"
#include "harker/scale/merge.h"

namespace harker {
namespace {

// The report's page plots the cells of a sample of the stills.
constexpr size_t kMaxCellsPlotted = 3000;

// Null, with the reason logged, if too few reflections are left. The statistics come with the error
// model and the treatment of Friedel mates filled in.
std::unique_ptr<MergedIntensities> merge_and_diagnose(Uniques uniques, MergingReport statistics,
                                                      const Beam& beam, const PriorKnowledge& prior,
                                                      bool has_model, Context& context) try {
  MergedData data{uniques.group, uniques.cell, beam.wavelength};
  {
    const TimedStep step(context, "merge");
    statistics.limit = prior.given_d_min ? ResolutionLimit{*prior.given_d_min, "given"}
                                         : resolution_limit(uniques);
    data.reflections = merge(uniques, statistics.limit.d_min);
    if (data.reflections.empty()) {
      throw NoResult("no_intensities", "No reflection lies within the resolution limits.");
    }
    statistics.statistics =
        merging_statistics(uniques, statistics.limit.d_min, statistics.anomalous);
  }
  const TimedStep step(context, "diagnose");
  Diagnosis diagnosis =
      diagnose(data, uniques, statistics.statistics, {beam.probe, prior.reference || has_model});
  context.log.warn(diagnosis.warnings);
  if (prior.reference) adopt_free_flags(*prior.reference, data);
  return std::make_unique<MergedIntensities>(MergedIntensities{
      std::move(uniques), std::move(data), std::move(statistics), std::move(diagnosis)});
} catch (const NoResult& failure) {
  context.log.fail(failure);
  return nullptr;
}

// Empty if the part has no reflection within the limit of the whole.
std::optional<MergedPart> merged_part(const Uniques& uniques, PartReport report,
                                      const MergedIntensities& whole) {
  const double d_min = whole.statistics.limit.d_min;
  if (std::ranges::none_of(uniques.s2, [&](float s2) { return s2 * square(d_min) <= 1; })) {
    return std::nullopt;
  }
  MergedPart part{std::move(report)};
  part.data = {uniques.group, uniques.cell, part.report.wavelength, merge(uniques, d_min)};
  if (part.data.reflections.empty()) return std::nullopt;
  adopt_free_flags(whole.data, part.data);
  part.statistics = merging_statistics(uniques, d_min, whole.statistics.anomalous);
  part.report.overall = part.statistics.overall;
  return part;
}

// f' and f'' differ between wavelengths, near an absorption edge even within a few electronvolts.
std::vector<MergedPart> merged_by_wavelength(const ScaledSweeps& scaled,
                                             const MergedIntensities& whole, Log& log) {
  constexpr double kSameWavelength = 2e-4;
  constexpr size_t kMaxWavelengths = 12;  // an MTZ file has room for some 200 columns
  const std::vector<Sweep>& sweeps = scaled.dataset.sweeps;
  std::vector<double> all;
  std::vector<std::vector<bool>> has_it;
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const Beam& beam = sweeps[n].experiment.beam;
    if (!(beam.wavelength > 0) || beam.probe != Probe::x_ray) continue;
    const auto is_it = [&](double other) {
      return std::abs(beam.wavelength / other - 1) < kSameWavelength;
    };
    const size_t k = std::ranges::find_if(all, is_it) - all.begin();
    if (k == all.size()) {
      all.push_back(beam.wavelength);
      has_it.emplace_back(sweeps.size());
    }
    has_it[k][n] = true;
  }
  std::vector<MergedPart> parts;
  if (all.size() < 2) return parts;
  for (size_t k = 0; k < all.size() && all.size() <= kMaxWavelengths; ++k) {
    const PartReport report{fmt::format("w{}", parts.size() + 1),
                            static_cast<size_t>(std::ranges::count(has_it[k], true)), all[k]};
    if (auto part = merged_part(uniques_of(*scaled.scales, has_it[k]), report, whole)) {
      parts.push_back(std::move(*part));
    }
  }
  log.warn(
      "wavelengths_differ",
      fmt::format(
          "The sweeps have the wavelengths {:.5g} A. The usual columns of merged.mtz have them all "
          "together, and anomalous differences that belong to none: for phasing, {}.",
          fmt::join(std::span(all).first(std::min(all.size(), kMaxWavelengths)), ", "),
          parts.empty() ? "scale each wavelength apart" : "take its data sets w1, w2 and so on"));
  return parts;
}

std::vector<MergedPart> merged_by_condition(const ProcessedStills& stills,
                                            std::span<const Uniques> uniques,
                                            const MergedIntensities& whole, Log& log) {
  std::vector<MergedPart> parts;
  for (size_t k = 0; k < stills.condition_names.size(); ++k) {
    const PartReport report{stills.condition_names[k],
                            static_cast<size_t>(std::ranges::count(stills.conditions, k)),
                            whole.data.wavelength};
    if (auto part = k < uniques.size() ? merged_part(uniques[k], report, whole) : std::nullopt) {
      parts.push_back(std::move(*part));
    } else {
      log.warn(
          "low_completeness",
          fmt::format("The condition {} has no crystal to merge, and is left out.", report.name));
    }
  }
  return parts;
}

// A file of scaled intensities has sigmas that hold an error model already, and no b is left to
// find.
double measured_isa(const ScaleResult& scales, const std::vector<Sweep>& sweeps) {
  constexpr double kMaxRealIsa = 100;  // the best instruments reach about 50
  const bool is_from_pixels = std::ranges::all_of(sweeps, [](const Sweep& sweep) {
    return std::ranges::any_of(sweep.reflections,
                               [](const Reflection& r) { return r.background_pixels > 0; });
  });
  const ErrorModel& errors = scales.errors;
  const bool is_spent = !is_from_pixels && (errors.is_b_at_floor || errors.isa() > kMaxRealIsa);
  return scales.errors_are_fitted && !is_spent ? errors.isa() : kNotMeasured;
}

// Whether the L test finds a twin that none of the group's twin laws explains.
bool hides_twin_law(const Diagnosis& diagnosis) {
  return std::ranges::count(diagnosis.warnings, "twinning", &Warning::code) > 0 &&
         !diagnosis.twinning.has_active_law();
}

// Each cell parameter's robust standard deviation about that of the merged cell.
std::array<double, 6> cell_spread(std::span<const StillCrystal> crystals, const Cell& centre) {
  std::array<double, 6> spread{};
  for (size_t i = 0; i < spread.size(); ++i) {
    std::vector<double> deviations(crystals.size());
    std::ranges::transform(crystals, deviations.begin(), [&](const StillCrystal& c) {
      return std::abs(Cell::of(c.basis).parameters()[i] - centre.parameters()[i]);
    });
    spread[i] = kSigmaPerMad * median(std::move(deviations));
  }
  return spread;
}

// Reindexes the crystals in place. Empty, with the reason logged, if there is no result.
std::optional<MergedStills> post_refine_stills(ProcessedStills& stills, bool post_refines,
                                               Context& context) {
  if (stills.statistics.indexed == 0) return std::nullopt;
  const TimedStep step(context, "scale");
  try {
    return merge_stills(stills.integrated.crystals, stills.reduced_cell.value_or(Cell()),
                        {stills.prior.crystal, stills.prior.reference.get(), post_refines,
                         stills.sets.front().experiment.beam.probe, stills.conditions},
                        step.progress());
  } catch (const NoResult& failure) {
    context.log.fail(failure);
    return std::nullopt;
  }
}

}  // namespace

ReducedData scale_and_merge(ScaledSweeps sweeps, const MergeOptions& options, bool has_model,
                            Context& context) {
  ScaledSweeps scaled = scale_sweeps(std::move(sweeps), options, context);
  if (!scaled.scales) return {std::move(scaled)};
  const ScaleResult& scales = *scaled.scales;
  MergingReport statistics{.anomalous = options.anomalous};
  if (scales.errors_are_fitted) statistics.errors = scales.errors;
  statistics.isa = measured_isa(scales, scaled.dataset.sweeps);
  statistics.module_scales = scales.module_scales;
  statistics.detector_surface = scales.detector_surface;
  auto merged = merge_and_diagnose(uniques_of(scales), statistics,
                                   scaled.dataset.sweeps.front().experiment.beam,
                                   scaled.dataset.prior, has_model, context);
  if (merged && scaled.symmetry && !scaled.dataset.prior.crystal.group &&
      hides_twin_law(merged->diagnosis)) {
    admit_twin_subgroups(scaled.dataset.sweeps, scaled.dataset.prior.range, *scaled.symmetry);
  }
  // The user's limit may lie where there is no intensity to lose.
  double d_min = merged ? merged->statistics.limit.d_min : 0;
  if (merged && scaled.dataset.prior.given_d_min) {
    d_min = std::max(d_min, resolution_limit(merged->uniques).d_min);
  }
  for (size_t n = 0; merged && n < scales.frames.size(); ++n) {
    const SweepRecord& record = scaled.dataset.records[n];
    if (record.lattice > 0) continue;
    log_damage(scales.frames[n], d_min, record.position, context.log);
    log_fluctuations(scales.frames[n], scaled.dataset.sweeps[n].experiment.scan, record.position,
                     context.log);
    log_twin_laws(scaled.dataset.sweeps[n].experiment, record.position, context.log);
  }
  if (!merged) return {std::move(scaled)};
  std::vector<MergedPart> wavelengths = merged_by_wavelength(scaled, *merged, context.log);
  return {std::move(scaled), std::move(merged), std::move(wavelengths)};
}

ReducedData scale_and_merge(ProcessedStills stills, const MergeOptions& options, bool has_model,
                            Context& context) {
  std::optional<MergedStills> refined = post_refine_stills(stills, options.post_refines, context);
  if (!refined) return {ScaledStills{std::move(stills)}};
  context.log.warn(refined->warnings);
  const CrystalReport crystal{refined->uniques.cell, refined->uniques.group, refined->candidates};
  const std::vector<StillCrystal>& crystals = stills.integrated.crystals;
  stills.statistics.merging = {refined->partials.size(), refined->rejected,
                               refined->reindexed,       refined->other_indexings,
                               refined->rocking,         cell_spread(crystals, crystal.cell)};
  for (const size_t n : spread_indices(crystals.size(), kMaxCellsPlotted)) {
    stills.statistics.cells.push_back(Cell::of(crystals[n].basis));
  }
  auto merged =
      merge_and_diagnose(std::move(refined->uniques), {.anomalous = options.anomalous},
                         stills.sets.front().experiment.beam, stills.prior, has_model, context);
  std::vector<MergedPart> conditions;
  if (merged) conditions = merged_by_condition(stills, refined->conditions, *merged, context.log);
  return {ScaledStills{std::move(stills), crystal, std::move(refined->partials)},
          std::move(merged),
          {},
          std::move(conditions)};
}

ReducedData in_space_group(ReducedData data, const SpaceGroup& group) {
  if (auto* const scaled = std::get_if<ScaledSweeps>(&data.unmerged)) {
    scaled->scales->group = group;
    for (Sweep& sweep : scaled->dataset.sweeps) sweep.experiment.indexed_crystal().group = group;
  }
  MergedIntensities& merged = *data.merged;
  merged.data.group = merged.uniques.group = group;
  merged.data.reflections = merge(merged.uniques, merged.statistics.limit.d_min);
  if (const auto& reference = data.prior().reference) adopt_free_flags(*reference, merged.data);
  for (auto* const parts : {&data.wavelengths, &data.conditions}) {
    for (MergedPart& part : *parts) {
      part.data.group = group;
      std::erase_if(part.data.reflections,
                    [&](const MergedReflection& r) { return group.is_absent(r.hkl); });
    }
  }
  return data;
}

}  // namespace harker
