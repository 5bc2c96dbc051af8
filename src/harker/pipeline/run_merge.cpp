// The steps from integrated reflections to merged intensities and their files.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/dials/dials_refl.h"
#include "harker/formats/reflections/intensity_tables.h"
#include "harker/formats/reflections/mtz.h"
#include "harker/pipeline/run.h"
#include "harker/scale/damage.h"
#include "harker/scale/ice_outliers.h"
#include "harker/scale/odd_sweeps.h"
#include "harker/symmetry/common_indexing.h"

namespace harker {

namespace fs = std::filesystem;

void Run::find_symmetry() {
  timed("symmetry", [&](const Progress&) {
    std::vector<size_t> others =
        options_.repairs ? sweeps_of_other_cells(sweeps_) : std::vector<size_t>();
    for (; !others.empty(); others.pop_back()) {
      leave_out(others.back(),
                fmt::format("Its cell, {}, is not that of most sweeps, so it was left out. Process "
                            "it on its own.",
                            sweeps_[others.back()].experiment.indexed_crystal().cell().text()));
    }
    SymmetryResult result = harker::find_symmetry(
        sweeps_, {options_.known, range(), reference_ ? &*reference_ : nullptr});
    result.apply(sweeps_);
    for (size_t n = 0; n < sweeps_.size(); ++n) {
      result.changes[n] = report_of(n).reindex = result.changes[n] * report_of(n).reindex;
    }
    report_.crystal = {mean_cell(sweeps_), result.group, result.candidates};
    report_.symmetry = std::move(result);
  });
}

bool Run::drop_odd_sweep() {
  const auto odd = find_odd_sweep(scaled_);
  if (!odd) return false;
  if (sweeps_.size() == 2) {
    warn_once({"sweeps_disagree",
               fmt::format("The two sweeps' intensities correlate at only {:.2f}, noise aside. "
                           "They may be of different structures: process them apart.",
                           odd->cc)});
    return false;
  }
  leave_out(odd->sweep,
            fmt::format("Its intensities correlate with the other sweeps' at {:.2f}, and theirs "
                        "with each other at {:.2f}, so it was left out. Process it on its own.",
                        odd->cc, odd->others_cc));
  return true;
}

bool Run::drop_spoilt_frames() {
  const std::vector<SpoiltFrames> all = find_spoilt_frames(sweeps_, scaled_);
  for (const auto& [n, frames, misfit] : all) {
    drop_frames(
        n, {frames},
        {"radiation_damage",
         fmt::format("The intensities on frames {}-{} have changed: they differ from the early "
                     "ones {:.1f} times as much as those do among themselves. The data are "
                     "complete without them, so they were left out; --no-repair keeps them.",
                     frames.first, frames.last, std::sqrt(misfit))});
  }
  return !all.empty();
}

void Run::drop_ice() {
  const IceOutliers ice = reject_ice(scaled_);
  if (ice.reflections == 0) return;
  const auto total = static_cast<double>(scaled_.equivalents.size());
  report_.repairs.push_back({"ice_rings",
                             std::nullopt,
                             "unique reflections",
                             {total},
                             {total - static_cast<double>(ice.reflections)}});
  // One or two may be chance, or a structure's own.
  if (ice.reflections < 5) return;
  warn(std::nullopt, {"ice_rings", fmt::format("{} reflections on the rings of ice at {:.2f} A are "
                                               "unlike any beside them, and were left out.",
                                               ice.reflections, fmt::join(ice.spacings, ", "))});
}

void Run::scale_and_merge(bool with_step_files) {
  const auto fit = [&] {
    scaled_ = {};
    scaled_ = scale(sweeps_, {range(), options_.anomalous});
  };
  timed("scale", [&](const Progress&) { fit(); });
  while (options_.repairs && drop_odd_sweep()) {
    find_symmetry();
    timed("scale", [&](const Progress&) { fit(); });
  }
  timed("scale", [&](const Progress&) {
    if (options_.repairs && drop_spoilt_frames()) fit();
    if (options_.repairs) drop_ice();
  });
  for (size_t n = 0; n < sweeps_.size(); ++n) report_of(n).scales = scaled_.frames[n];
  if (!scaled_.errors_are_fitted) {
    warn_once({"too_few_repeats",
               "Too few reflections were measured twice to fit scales and errors well. The sigmas "
               "are from counting, with 3% added. Add more frames or sweeps."});
  } else if (!scaled_.converged) {
    warn_once(
        {"scaling_not_converged",
         fmt::format("Scaling had not settled when it stopped, with an ISa of {:.1f}. Look at the "
                     "scales by frame, and leave out those that jump (--exclude-frames).",
                     scaled_.errors.isa())});
  }
  uniques_ = uniques_of(scaled_);
  merge_uniques(sweeps_.front().experiment.beam,
                scaled_.errors_are_fitted ? std::optional(scaled_.errors) : std::nullopt);
  for (size_t n = 0; n < sweeps_.size(); ++n) {
    report_damage(n, report_.merging.value_or(MergingReport()).limit.d_min);
  }
  write_intensities(merged_);
  if (!with_step_files ||
      !std::ranges::all_of(sweeps_, [](const Sweep& s) { return s.experiment.has_geometry; })) {
    return;
  }
  write("scaled.refl", [&](const fs::path& path) { write_integrated(path, sweeps_, &scaled_); });
  save("scaled", "", Rows::none);
}

void Run::merge_uniques(const Beam& beam, const std::optional<ErrorModel>& errors) {
  MergingReport merging{.errors = errors, .anomalous = options_.anomalous};
  timed("merge", [&](const Progress&) {
    merging.limit = options_.range.d_min ? ResolutionLimit{*options_.range.d_min, "given"}
                                         : resolution_limit(uniques_);
    merged_ = {uniques_.group, uniques_.cell, beam.wavelength,
               merge(uniques_, merging.limit.d_min)};
    if (merged_.reflections.empty()) {
      throw NoResult("no_intensities", "No reflection lies within the resolution limits.");
    }
    merging.statistics = merging_statistics(uniques_, merging.limit.d_min, options_.anomalous);
  });
  timed("diagnose", [&](const Progress&) {
    const DiagnosisOptions options{beam.probe, reference_ || options_.model.is_given()};
    for (const Warning& warning :
         report_.diagnosis.emplace(diagnose(merged_, uniques_, merging.statistics, options))
             .warnings) {
      warn_once(warning);
    }
  });
  report_.merging = std::move(merging);
}

void Run::write_intensities(MergedData& merged) {
  if (reference_) adopt_free_flags(*reference_, merged);
  const MergingReport merging = report_.merging.value_or(MergingReport());
  std::vector<Output> outputs{
      {"merged.mtz",
       [&](const fs::path& path) {
         write_merged_mtz(path, merged.group, merged.cell, merged.wavelength, merged.reflections);
       }},
      {"merged.cif",
       [&](const fs::path& path) { write_merged_cif(path, merged, merging.statistics); }}};
  std::ranges::move(report_.stills ? partials_files(merged, merging.limit.d_min)
                                   : unmerged_files(merging.limit.d_min),
                    std::back_inserter(outputs));
  write(outputs);
}

std::vector<Run::Output> Run::unmerged_files(double d_min) {
  // The folder may be that of a run of XDS.
  const std::string name = "XDS_ASCII.HKL";
  return {{beside_inputs("unmerged.mtz"),
           [=, this](const fs::path& path) { write_unmerged_mtz(path, sweeps_, scaled_, d_min); }},
          {beside_inputs("unmerged.hkl"),
           [=, this](const fs::path& path) { write_shelx_hkl(path, scaled_, d_min); }},
          {is_foreign_xds_ascii(options_.output / name) ? "harker_" + name : beside_inputs(name),
           [=, this](const fs::path& path) { write_xds_ascii(path, sweeps_, scaled_, d_min); }}};
}

}  // namespace harker
