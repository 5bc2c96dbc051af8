#include "harker/pipeline/results.h"

#include <map>

#include "harker/pipeline/flaw_warnings.h"

namespace harker {
namespace {

// The crystal with which the sweep was indexed, refined or integrated, before symmetry was sought.
std::optional<CrystalReport> crystal_of(const SweepReport& sweep) {
  if (!sweep.indexing && !sweep.refinement && !sweep.predictions && !sweep.integration) {
    return std::nullopt;
  }
  const Crystal& crystal = sweep.experiment.indexed_crystal();
  return CrystalReport{
      crystal.group.laue_group().symmetrized(crystal.cell()), crystal.group, {crystal.group}};
}

void add_dataset(const Dataset& dataset, Report& report, Log& log) {
  std::map<size_t, std::pair<const Experiment*, const SweepRecord*>> by_position;
  for (size_t n = 0; n < dataset.sweeps.size(); ++n) {
    if (dataset.records[n].lattice > 0) continue;
    by_position[dataset.records[n].position] = {&dataset.sweeps[n].experiment, &dataset.records[n]};
  }
  for (const auto& [experiment, record] : dataset.left_out) {
    if (record.lattice == 0) by_position[record.position] = {&experiment, &record};
  }
  for (const auto& [position, sweep] : by_position) {
    const auto [experiment, record] = sweep;
    report.sweeps.push_back({record->statistics, *experiment});
    // Which frames were missing or unreadable is known only once the last step has read them.
    if (record->images) log.warn(record->images->frames.warnings(), position);
  }
  report.pictures.frame = dataset.picture;
  if (by_position.empty()) return;
  const SweepRecord& first =
      dataset.records.empty() ? dataset.left_out.back().second : dataset.records.front();
  report.crystal = crystal_of(report.sweeps[first.position]);
}

void add_scaled_sweeps(const ScaledSweeps& scaled, Report& report, Log& log) {
  add_dataset(scaled.dataset, report, log);
  if (!scaled.symmetry) return;
  const SymmetryResult& symmetry = report.symmetry.emplace(*scaled.symmetry);
  log.warn(symmetry.warnings);
  report.crystal = {mean_cell(scaled.dataset.sweeps), symmetry.group, symmetry.candidates};
  std::ranges::copy(symmetry.twin_candidates, std::back_inserter(report.crystal->candidates));
  for (size_t n = 0; scaled.scales && n < scaled.dataset.records.size(); ++n) {
    const SweepRecord& record = scaled.dataset.records[n];
    if (record.lattice == 0) report.sweeps[record.position].scales = scaled.scales->frames[n];
  }
}

void add_reduced(const ReducedData& data, Report& report, Log& log) {
  if (const ScaledStills* const scaled = data.stills()) {
    for (const StillSet& set : scaled->stills.sets) report.sweeps.push_back({{}, set.experiment});
    report.sweeps.front().view = scaled->stills.view;
    report.stills = scaled->stills.statistics;
    report.pictures.frame = scaled->stills.picture;
    report.crystal = scaled->crystal;
  } else {
    add_scaled_sweeps(*data.sweeps(), report, log);
  }
  if (!data.merged) return;
  report.merging = data.merged->statistics;
  report.diagnosis = data.merged->diagnosis;
  for (const MergedPart& part : data.wavelengths) report.wavelengths.push_back(part.report);
  for (const MergedPart& part : data.conditions) report.conditions.push_back(part.report);
}

void add_indexed_stills(const IndexedStills& stills, Report& report) {
  for (const Experiment& experiment : stills.geometries) report.sweeps.push_back({{}, experiment});
  report.stills = stills.statistics;
  report.spots = stills.spots;
  report.lattices = stills.lattices;
  report.crystal = stills.crystal;
}

void add_structure(const Structure& structure, Report& report) {
  report.crystal = structure.crystal;
  report.data = structure.data;
  report.model = structure.model;
  report.pictures.blobs = structure.pictures;
  report.pictures.ligands = structure.ligand_pictures;
}

void add_devices(Context& context, Report& report) {
  for (const StepTime& step : report.steps) {
    const bool computes = step.name != "import" && step.name != "wait" && step.name != "write";
    if (computes) report.devices[step.name] = "cpu";
  }
  if (!context.has_opened_device()) return;
  const Accelerator& used = *context.accelerator();
  for (const auto& [step, place] : used.places()) report.devices[step] = place;
  if (const auto warning = used.warning()) report.warnings.push_back(*warning);
  if (const auto& device = used.device()) report.device = device->info();
}

}  // namespace

Report build_report(const Results& results, Context& context) {
  Report report;
  Log log = context.log;
  if (results.dataset) add_dataset(*results.dataset, report, log);
  if (results.indexed_stills) add_indexed_stills(*results.indexed_stills, report);
  if (results.reduced) add_reduced(*results.reduced, report, log);
  if (results.structure) add_structure(*results.structure, report);
  if (const auto& found = results.ab_initio) {
    if (!report.crystal || !log.failure()) report.crystal = found->crystal;
    report.molecule = found->molecule;
    report.phasing = found->phasing;
  }
  log.add_to(report);
  if (const auto warning = systematic_errors(report)) report.warnings.push_back(*warning);
  add_devices(context, report);
  report.difference = results.difference;
  report.clusters = results.clusters;
  if (!report.clusters.empty()) describe_cluster(report, report.clusters.front());
  return report;
}

}  // namespace harker
