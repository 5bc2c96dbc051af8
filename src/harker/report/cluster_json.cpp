#include "harker/report/cluster_json.h"

#include "harker/report/model_json.h"

namespace harker {
namespace {

ReportJson cluster_json(const ClusterReport& cluster) {
  return {{"sweeps", list_of(cluster.sweeps, [](size_t position) { return position + 1; })},
          {"folder", cluster.folder},
          {"verdict", cluster.verdict},
          {"cc", cluster.cc},
          {"space_group", cluster.group ? ReportJson(cluster.group->name()) : ReportJson()},
          {"cell", cluster.group ? ReportJson(cluster.cell.parameters()) : ReportJson()},
          {"overall", cluster.overall ? shell_json(*cluster.overall) : ReportJson()}};
}

ReportJson membership_json(const Membership& member) {
  const ClusterFit& fit = member.fit;
  return {{"cluster", fit.cluster ? ReportJson(*fit.cluster + 1) : ReportJson()},
          {"cell", member.cell.parameters()},
          {"scale", member.scale},
          {"b", member.b},
          {"d_min", member.d_min},
          {"cc", fit.cc},
          {"delta_cc_half", fit.delta_cc_half},
          {"place", fit.place}};
}

ReportJson difference_json(const DifferenceReport& difference, const Model& model) {
  const Isomorphism& iso = difference.isomorphism;
  return {{"reindex", iso.reindexing.text()},
          {"reflections", iso.reflections},
          {"r_iso", iso.r_iso},
          {"cc", iso.cc},
          {"cell_change", iso.cell_change},
          {"mean_weight", iso.mean_weight},
          {"occupancy", difference.occupancy.value_or(kNotMeasured)},
          {"blobs", blobs_json(difference.blobs, model)},
          {"holes", blobs_json(difference.holes, model)}};
}

}  // namespace

void add_cluster_json(const Report& report, ReportJson& json) {
  if (!report.clusters.empty()) json["clusters"] = list_of(report.clusters, cluster_json);
  for (size_t n = 0; n < report.sweeps.size(); ++n) {
    const SweepReport& sweep = report.sweeps[n];
    if (sweep.membership) json["sweeps"][n]["membership"] = membership_json(*sweep.membership);
    if (!sweep.why_left_out.empty()) json["sweeps"][n]["left_out"] = sweep.why_left_out;
  }
  for (const PartReport& part : report.wavelengths) {
    json["wavelengths"].push_back({{"name", part.name},
                                   {"wavelength", part.wavelength},
                                   {"sweeps", part.count},
                                   {"overall", shell_json(part.overall)}});
  }
  for (const PartReport& part : report.conditions) {
    json["conditions"].push_back(
        {{"name", part.name},
         {"folder", part.folder()},
         {"crystals", part.count},
         {"overall", shell_json(part.overall)},
         {"difference", part.difference && report.model
                            ? difference_json(*part.difference, report.model->atoms.model)
                            : ReportJson()}});
  }
  if (report.difference && report.model) {
    json["difference"] = difference_json(*report.difference, report.model->atoms.model);
  }
}

}  // namespace harker
