#include "harker/pipeline/merge_and_solve.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harker/formats/integrated/saved_run.h"
#include "harker/pipeline/import_stills.h"
#include "harker/pipeline/result_files.h"
#include "harker/pipeline/sort_sweeps.h"

namespace harker {
namespace {

// Compares each condition with the first, whose data the model has been fitted to.
void add_differences(ReducedData& data, const Structure& reference, const MergeJob& job,
                     OutputFolder& folder, Context& context) {
  for (MergedPart& part : std::span(data.conditions).subspan(1)) {
    const std::string name = "The condition " + part.report.name;
    try {
      const DifferenceMap map =
          difference_from(reference, part.data, name, job.options.model.occupancy, context);
      write_difference(folder, part.report.folder() + "/", reference, map, context);
      part.report.difference = map.report;
    } catch (const NoResult& failure) {
      context.log.warn("low_completeness", name + " has no difference map. " + failure.what());
    }
  }
}

Results written_and_solved(ReducedData data, const MergeJob& job, OutputFolder& folder,
                           Context& context) {
  write_reduced(folder, data, job.writes_step_files, context);
  if (data.merged && job.ab_initio) {
    AbInitioResult result = solve_ab_initio(model_data(data, job.options.model), &data,
                                            *job.ab_initio, folder, context);
    if (result.crystal.group != data.merged->data.group) {
      data = in_space_group(std::move(data), result.crystal.group);
      write_intensities(folder, data, context);
    }
    return {.reduced = std::move(data), .ab_initio = std::move(result)};
  }
  if (!data.merged || !job.models) return {.reduced = std::move(data)};
  Structure structure =
      solve(model_data(data, job.options.model), *job.models, Placing::by_search, context);
  if (structure.merged.group != data.merged->data.group) {
    data = in_space_group(std::move(data), structure.merged.group);
    write_intensities(folder, data, context);
  }
  write_structure(folder, structure, context, &data.merged->statistics.statistics);
  if (structure.maps && !data.conditions.empty()) {
    add_differences(data, structure, job, folder, context);
  }
  return {.reduced = std::move(data), .structure = std::move(structure)};
}

Results results_of(ScaledSweeps sweeps, const MergeJob& job, OutputFolder& folder,
                   Context& context) {
  return written_and_solved(
      scale_and_merge(std::move(sweeps), job.options.merge, job.models.has_value(), context), job,
      folder, context);
}

std::vector<size_t> positions_of(const Dataset& dataset) {
  std::vector<size_t> positions;
  for (const SweepRecord& record : dataset.records) {
    if (record.lattice == 0) positions.push_back(record.position);
  }
  return positions;
}

// Counts the sweeps from 0, as if the cluster had been given alone.
void renumber(Dataset& dataset) {
  std::map<size_t, size_t> positions;
  for (SweepRecord& record : dataset.records) {
    const auto [entry, is_new] = positions.try_emplace(record.position, positions.size());
    record.position = entry->second;
    if (is_new) record.lattice = 0;
    record.statistics.membership.reset();
  }
}

ClusterReport in_own_folder(SweepCluster cluster, size_t number, const MergeJob& job,
                            OutputFolder& parent, Context& context) {
  ClusterReport entry{positions_of(cluster.scaled.dataset), fmt::format("cluster_{}", number)};
  entry.cc = cluster.cc;
  renumber(cluster.scaled.dataset);
  Context own = context.for_trial();
  OutputFolder folder(parent.subfolder(entry.folder), {}, {Stage::scale, Stage::scale}, true);
  const Results results = results_of(std::move(cluster.scaled), job, folder, own);
  const Report report =
      write_report(results, job.options.command, /*with_view=*/false, folder, own);
  context.log.append_times(own.log);
  describe_cluster(report, entry);
  return entry;
}

}  // namespace

Results merge_and_solve(Dataset dataset, const MergeJob& job, OutputFolder& folder,
                        Context& context) {
  std::vector<SweepCluster> clusters =
      sort_into_clusters(std::move(dataset), job.options.merge, context);
  std::vector<ClusterReport> others;
  std::vector<size_t> sizes{clusters.front().scaled.dataset.sweeps.size()};
  for (size_t k = 1; k < clusters.size(); ++k) {
    sizes.push_back(clusters[k].scaled.dataset.sweeps.size());
    others.push_back(in_own_folder(std::move(clusters[k]), k + 1, job, folder, context));
  }
  if (!others.empty()) {
    context.log.warn(
        "several_forms",
        fmt::format(
            "The crystals are of {} forms, with {} sweeps, which are merged apart. This folder "
            "has the largest, and the others start at cluster_2.",
            sizes.size(), fmt::join(sizes, ", ")));
  }
  Results results = results_of(std::move(clusters.front().scaled), job, folder, context);
  if (!results.reduced) return results;
  const Dataset& kept = results.reduced->sweeps()->dataset;
  if (kept.sweeps.empty() || kept.sweeps.size() + kept.left_out.size() < 2) return results;
  results.clusters = {{.sweeps = positions_of(kept), .cc = 1}};
  std::ranges::move(others, std::back_inserter(results.clusters));
  return results;
}

Results merge_and_solve(ProcessedStills stills, const MergeJob& job, OutputFolder& folder,
                        Context& context) {
  if (!stills.integrated.crystals.empty() && stills.sets.front().experiment.has_geometry) {
    write_frame_names(folder / "batches", stills.sets, stills.integrated.crystals);
  }
  if (job.conditions) stills = with_conditions(std::move(stills), *job.conditions, context.log);
  return written_and_solved(
      scale_and_merge(std::move(stills), job.options.merge, job.models.has_value(), context), job,
      folder, context);
}

}  // namespace harker
