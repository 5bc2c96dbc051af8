#include "harker/core/statistics.h"
#include "harker/core/version.h"
#include "harker/report/ab_initio_report.h"
#include "harker/report/cluster_json.h"
#include "harker/report/flaws_json.h"
#include "harker/report/model_json.h"
#include "harker/report/report.h"
#include "harker/scale/damage.h"

namespace harker {
namespace {

using Json = ReportJson;

Json rmsd_json(const std::array<double, 3>& rmsd) {
  return {{"x_pixels", rmsd[0]}, {"y_pixels", rmsd[1]}, {"z_frames", rmsd[2]}};
}

Json lattice_json(const IndexingReport& indexing) {
  Json json{{"cell", indexing.crystal.cell().parameters()},
            {"basis", list_of(indexing.crystal.basis.inverse().rows, vector_json)},
            {"indexed", indexing.indexed},
            {"indexer", indexing.indexer},
            {"indexer_reason", indexing.reason},
            {"rmsd", rmsd_json(indexing.rmsd)},
            {"bravais_lattice", nullptr},
            {"bravais_candidates", Json::array()}};
  for (const BravaisCandidate& candidate : indexing.bravais) {
    const std::string& symbol = candidate.setting.group.bravais_symbol();
    if (candidate.fits) json["bravais_lattice"] = symbol;
    json["bravais_candidates"].push_back({{"lattice", symbol},
                                          {"cell", candidate.cell.parameters()},
                                          {"misfit_ratio", candidate.residual_ratio}});
  }
  return json;
}

Json indexing_json(const std::vector<SweepReport>& sweeps) {
  size_t spots = 0, indexed = 0;
  Json lattices = Json::array();
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const auto& indexing = sweeps[n].indexing;
    if (!indexing) continue;
    spots += indexing->spots;
    indexed += indexing->indexed;
    lattices.push_back(lattice_json(*indexing));
    lattices.back()["sweep"] = n;
    for (size_t k = 0; k < indexing->others.size(); ++k) {
      const Crystal& crystal = indexing->others[k].crystal;
      indexed += indexing->others_indexed[k];
      lattices.push_back({{"cell", crystal.cell().parameters()},
                          {"basis", list_of(crystal.basis.inverse().rows, vector_json)},
                          {"indexed", indexing->others_indexed[k]},
                          {"strength", indexing->others[k].strength},
                          {"sweep", n}});
    }
  }
  return lattices.empty() ? Json()
                          : Json{{"spots", spots}, {"indexed", indexed}, {"lattices", lattices}};
}

Json lattices_json(const Report& report) {
  Json json{{"spots", report.spots}, {"indexed", 0}};
  size_t indexed = 0;
  for (const LatticeReport& lattice : report.lattices) {
    indexed += lattice.indexed;
    json["lattices"].push_back({{"cell", Cell::of(lattice.basis).parameters()},
                                {"basis", list_of(lattice.basis.rows, vector_json)},
                                {"indexed", lattice.indexed},
                                {"indexer", lattice.indexer},
                                {"frame", lattice.frame ? Json(*lattice.frame) : Json()}});
  }
  json["indexed"] = indexed;
  return json;
}

Json stills_json(const StillsReport& stills) {
  Json json{{"frames", stills.frames},     {"hits", stills.hits},
            {"indexed", stills.indexed},   {"crystals", stills.crystals},
            {"indexers", stills.indexers}, {"unreadable", stills.unreadable},
            {"faults", stills.faults},     {"resumed", stills.resumed},
            {"ranks", stills.ranks}};
  json["stretches"] = list_of(stills.stretches, [](const StillsReport::Stretch& s) {
    return Json{{"frames", s.frames}, {"hits", s.hits}, {"indexed", s.indexed}, {"spots", s.spots}};
  });
  if (const auto& m = stills.merging) {
    json.update(Json{{"observations", m->observations},
                     {"rejected", m->rejected},
                     {"other_indexings", m->other_indexings},
                     {"reindexed", m->reindexed},
                     {"cell_spread", m->cell_spread},
                     {"rocking",
                      {{"size", m->rocking.size},
                       {"mosaicity", degrees(m->rocking.mosaicity)},
                       {"bandwidth", m->rocking.bandwidth}}}});
  }
  return json;
}

Json integration_json(const IntegrationReport& r) {
  Json json{{"predicted", r.predicted},
            {"integrated", r.integrated},
            {"failures", Json::object()},
            {"reference_spots", r.references},
            {"mosaicity", degrees(r.widths.mosaicity)},
            {"divergence", degrees(r.widths.divergence)},
            {"mosaicity_by_frame", Json::array()},
            {"rings", Json::array()},
            {"joint", r.is_joint},
            {"shadow_by_frame", r.shadow_fractions},
            {"domain_fractions", r.domain_fractions}};
  for (size_t i = 1; i < kFailureNames.size(); ++i) {
    json["failures"][kFailureNames[i]] = r.failures[i];
  }
  for (const auto& [z, mosaicity] : r.mosaicities) {
    json["mosaicity_by_frame"].push_back({{"frame", z + 0.5}, {"mosaicity", degrees(mosaicity)}});
  }
  for (const PowderRing& ring : r.rings) {
    json["rings"].push_back({{"d", 1 / ring.s}, {"height", ring.height}});
  }
  return json;
}

Json repairs_json(const std::vector<Repair>& repairs) {
  return list_of(repairs, [](const Repair& r) {
    return Json{{"code", r.code},
                {"sweep", r.sweep ? Json(*r.sweep) : Json()},
                {"quantity", r.quantity},
                {"old", r.before},
                {"new", r.after}};
  });
}

Json sweep_json(const SweepReport& sweep) {
  const Experiment& experiment = sweep.experiment;
  const Panel& panel = experiment.detector.panels.front();
  Json json{{"images", experiment.images.path.string()},
            {"frames", {experiment.scan.frames.first, experiment.scan.frames.last}},
            {"start", degrees(experiment.scan.start)},
            {"width", degrees(experiment.scan.width)},
            {"axis", vector_json(experiment.goniometer.axis)},
            {"wavelength", experiment.beam.wavelength},
            {"distance", experiment.distance()},
            {"beam_centre", nullptr},
            {"gain", panel.gain_is_known ? panel.gain : kNotMeasured},
            {"saturation", panel.trusted_max - panel.added_pedestal}};
  if (const auto centre = experiment.beam_centre()) json["beam_centre"] = {centre->x, centre->y};
  if (!experiment.has_geometry) {
    for (const char* key : {"start", "width", "axis", "distance", "beam_centre", "saturation"}) {
      json[key] = nullptr;
    }
    if (experiment.beam.wavelength == 0) json["wavelength"] = nullptr;
  }
  const auto range_json = [](const FrameRange& range) { return Json{range.first, range.last}; };
  json["excluded_frames"] = list_of(experiment.scan.excluded, range_json);
  if (sweep.hot_pixels) json["hot_pixels"] = *sweep.hot_pixels;
  if (!sweep.spots_by_frame.empty()) json["spots_by_frame"] = sweep.spots_by_frame;
  if (!sweep.wedges.empty()) json["wedges"] = list_of(sweep.wedges, range_json);
  if (sweep.shadowed_pixels) json["shadowed_pixels"] = *sweep.shadowed_pixels;
  if (sweep.spots) json["spots"] = *sweep.spots;
  if (const auto& r = sweep.refinement) {
    json["refinement"] = {{"indexed", r->indexed},
                          {"used", r->used},
                          {"outliers", r->outliers},
                          {"rmsd", rmsd_json(r->rmsd)},
                          {"weighted_rmsd", rmsd_json(r->weighted_rmsd)},
                          {"scan_varying", r->scan_varying}};
    json["refinement"].update(flaws_json(experiment));
  }
  if (sweep.predictions) json["predictions"] = *sweep.predictions;
  if (sweep.integration) json["integration"] = integration_json(*sweep.integration);
  if (!sweep.scales.scale.empty()) {
    json["scaling"] = {{"scale", sweep.scales.scale},
                       {"b", sweep.scales.b},
                       {"b_rise", b_rise(sweep.scales)},
                       {"fluctuation", sweep.scales.fluctuation}};
  }
  return json;
}

Json symmetry_json(const SymmetryResult& symmetry) {
  Json json{{"laue_class", symmetry.group.laue_class()},
            {"laue_groups", Json::array()},
            {"elements", Json::array()}};
  for (const LaueScore& laue : symmetry.laue_groups) {
    json["laue_groups"].push_back({{"group", laue.group.name()},
                                   {"cell", laue.cell.parameters()},
                                   {"probability", laue.probability}});
  }
  for (const ElementScore& element : symmetry.elements) {
    const Miller axis = rotation_axis(element.rotation);
    json["elements"].push_back({{"order", rotation_order(element.rotation)},
                                {"axis", {axis.h, axis.k, axis.l}},
                                {"pairs", element.pairs},
                                {"cc", element.correlation},
                                {"log_odds", element.log_odds}});
  }
  for (const BasisChange& change : symmetry.changes) json["reindex"].push_back(change.text());
  json["reference_cc"] = symmetry.reference_cc;
  return json;
}

Json merging_json(const MergingReport& merging) {
  const auto& errors = merging.errors;
  Json json{{"overall", shell_json(merging.statistics.overall)},
            {"isa", merging.isa},
            {"error_model", errors ? Json{{"a", errors->a}, {"b", errors->b}} : Json()},
            {"outliers", merging.statistics.outliers},
            {"resolution_criterion", merging.limit.criterion},
            {"anomalous", merging.anomalous},
            {"module_scales", list_of(merging.module_scales, [](double x) { return std::exp(x); })},
            {"detector_surface",
             list_of(merging.detector_surface, [](double x) { return std::exp(x); })}};
  for (const ShellStatistics& shell : merging.statistics.shells) {
    json["shells"].push_back(shell_json(shell));
  }
  return json;
}

}  // namespace

std::string report_json(const Report& report) {
  Json json{{"format_version", kReportVersion},
            {"program", {{"version", version()}, {"command", report.command}}},
            {"status", report.status()},
            {"verdict", verdict_of(report)},
            {"devices", report.devices},
            {"warnings", Json::array()},
            {"repairs", repairs_json(report.repairs)},
            {"notes", report.notes}};
  if (const auto& device = report.device) {
    json["device"] = {
        {"label", device->label()}, {"name", device->name}, {"driver", device->driver}};
  }
  for (const auto& [code, message] : report.failure_and_warnings()) {
    json["warnings"].push_back({{"code", code}, {"message", message}});
  }
  if (const auto& crystal = report.crystal) {
    json["crystal"] = {{"cell", crystal->cell.parameters()},
                       {"space_group", crystal->group.name()}};
    for (const SpaceGroup& group : crystal->candidates) {
      json["crystal"]["space_group_candidates"].push_back(group.name());
    }
  }
  if (Json indexing = indexing_json(report.sweeps); !indexing.is_null()) {
    json["indexing"] = std::move(indexing);
  }
  if (!report.lattices.empty()) json["indexing"] = lattices_json(report);
  if (report.stills) json["stills"] = stills_json(*report.stills);
  if (report.symmetry) json["symmetry"] = symmetry_json(*report.symmetry);
  if (report.merging) json["merging"] = merging_json(*report.merging);
  if (report.diagnosis) json["diagnosis"] = diagnosis_json(*report.diagnosis);
  if (report.data) json["data"] = data_json(*report.data);
  if (report.model) json["model"] = model_json(*report.model);
  if (const auto limit = anomalous_limit(report)) json["merging"]["anomalous_limit"] = *limit;
  add_ab_initio_json(report, json);
  json["timing"] = json["cpu_timing"] = json["serial_timing"] = Json::object();
  for (const StepTime& step : report.steps) {
    json["timing"][step.name] = step.seconds;
    json["cpu_timing"][step.name] = step.cpu_seconds;
    json["serial_timing"][step.name] = step.serial_seconds;
  }
  json["sweeps"] = list_of(report.sweeps, sweep_json);
  add_cluster_json(report, json);
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace harker
