#include "harker/report/model_json.h"

#include "harker/report/finishing_json.h"

namespace harker {
namespace {

using Json = ReportJson;

Json agreement_json(const Agreement& a) {
  return {{"r_work", a.overall.r_work},
          {"r_free", a.overall.r_free},
          {"llg", a.llg},
          {"cc_work", a.cc_work},
          {"cc_free", a.cc_free},
          {"solvent", {{"fraction", a.solvent_fraction}, {"k", a.k_solvent}, {"b", a.b_solvent}}},
          {"shells", list_of(a.shells, [](const RFactors& r) {
             return Json{{"d_max", r.d_max}, {"d_min", r.d_min},   {"working", r.working},
                         {"free", r.free},   {"r_work", r.r_work}, {"r_free", r.r_free}};
           })}};
}

Json l_test_json(const TwinTest& test) {
  return {{"mean_l", test.mean_l},
          {"pairs", test.pairs},
          {"twin_fraction", test.fraction},
          {"twin_laws", test.laws},
          {"law_fractions", test.law_fractions},
          {"cumulative", test.cumulative}};
}

Json wilson_json(const std::vector<WilsonPoint>& points) {
  return list_of(points, [](const WilsonPoint& p) {
    return Json{{"d", 1 / std::sqrt(p.s2)}, {"intensity", p.intensity}};
  });
}

Json pseudotranslation_json(const std::optional<TranslationalNcs>& found) {
  return found ? Json{{"shift", vector_json(found->shift)}, {"height", found->height}} : Json();
}

Json placement_json(const ModelPlacement& placement) {
  const MrSolution& solution = placement.solution;

  return {
      {"method", placement.reindexing ? "in_place" : "search"},
      {"reindex", placement.reindexing ? Json(placement.reindexing->text()) : Json()},
      {"score", solution.llg},
      {"null", solution.null.scores},
      {"copies", list_of(solution.copies,
                         [](const PlacedCopy& c) {
                           return Json{{"model", c.name},
                                       {"rotation", list_of(c.motion.rotation.rows, vector_json)},
                                       {"translation", vector_json(c.motion.translation)},
                                       {"llg", c.llg},
                                       {"z_score", c.tfz},
                                       {"tfz", c.translation_z},
                                       {"clashing", c.clash_fraction}};
                         })},
      {"candidates", list_of(solution.candidates,
                             [](const MrCandidate& c) {
                               return Json{{"space_group", c.group.name()},
                                           {"llg", c.copy.llg},
                                           {"z_score", c.copy.tfz},
                                           {"tfz", c.copy.translation_z},
                                           {"refined_z", c.refined_z},
                                           {"refined_r_free", c.refined.overall.r_free}};
                             })},
      {"refined_z", solution.refined_z},
      {"attempts",
       list_of(placement.attempts,
               [](const ModelAttempt& a) {
                 return Json{
                     {"model", a.name}, {"copies", a.copies}, {"llg", a.llg}, {"z_score", a.tfz}};
               })},
      {"pseudotranslation", pseudotranslation_json(placement.tncs)}};
}

void add_findings(const Validation& findings, const Model& model, Json& json) {
  json["blobs"] = blobs_json(findings.blobs, model);
  if (findings.anomalous_peaks) {
    json["anomalous_peaks"] = list_of(*findings.anomalous_peaks, [&](const Blob& b) {
      return Json{{"position", vector_json(b.position)},
                  {"height", b.height},
                  {"atom", model.label(model.atoms[b.atom])},
                  {"distance", b.distance}};
    });
  }
  json["contacts"] = list_of(findings.packing.contacts, [](const CrystalContact& c) {
    return Json{{"operation", c.operation},
                {"pairs", c.pairs},
                {"closest", c.closest},
                {"residues", c.residues}};
  });
  json["clashes"] = list_of(findings.packing.clashes, [](const Clash& c) {
    return Json{
        {"atom", c.atom}, {"mate", c.mate}, {"operation", c.operation}, {"distance", c.distance}};
  });
  for (size_t r = 0; r < model.residues.size(); ++r) {
    json["residues"].push_back(
        {{"residue", model.residues[r].label()}, {"cc", findings.correlations[r]}});
  }
}

}  // namespace

Json shell_json(const ShellStatistics& s) {
  return {{"d_max", s.d_max},
          {"d_min", s.d_min},
          {"observations", s.observations},
          {"unique", s.unique},
          {"completeness", s.completeness},
          {"multiplicity", s.multiplicity},
          {"i_over_sigma", s.i_over_sigma},
          {"r_merge", s.r_merge},
          {"r_meas", s.r_meas},
          {"r_pim", s.r_pim},
          {"r_split", s.r_split},
          {"cc_half", s.cc_half},
          {"cc_star", s.cc_star()},
          {"cc_anom", s.cc_anom},
          {"anomalous_completeness", s.anomalous_completeness}};
}

Json blobs_json(std::span<const Blob> blobs, const Model& model) {
  return list_of(blobs, [&](const Blob& b) {
    return Json{{"position", vector_json(b.position)},
                {"volume", b.volume},
                {"score", b.score},
                {"height", b.height},
                {"residue", model.residue_of(model.atoms[b.atom]).label()},
                {"distance", b.distance}};
  });
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  return {{"l_test", l_test_json(diagnosis.twinning)},
          {"pseudotranslation", pseudotranslation_json(diagnosis.pseudotranslation)},
          {"axes", list_of(diagnosis.axes,
                           [](const AxisLimit& a) {
                             return Json{
                                 {"direction", a.direction},
                                 {"b", a.b},
                                 {"d_min", a.limit.d_min},
                                 {"criterion",
                                  a.limit.criterion.empty() ? Json() : Json(a.limit.criterion)}};
                           })},
          {"other_indexings", diagnosis.other_indexings},
          {"wilson", wilson_json(diagnosis.wilson)},
          {"wilson_b", diagnosis.wilson_b}};
}

Json data_json(const DataReport& data) {
  return {{"file", data.file.empty() ? Json() : Json(data.file)},
          {"labels", data.labels},
          {"reflections", data.reflections},
          {"free", data.free},
          {"d_max", data.d_max},
          {"d_min", data.d_min},
          {"l_test", l_test_json(data.twinning)},
          {"wilson", wilson_json(data.wilson)}};
}

Json model_json(const ModelReport& report) {
  Json json{{"verdict", kVerdictNames[static_cast<size_t>(report.verdict)]},
            {"z_score", report.placement.solution.tfz}};
  json.update(agreement_json(report.placed.value_or(Agreement{.llg = kNotMeasured})));
  json["refined"] = agreement_json(report.refined.value_or(Agreement{.llg = kNotMeasured}));
  json["refined"]["shift"] = report.refined ? report.atoms.shift : kNotMeasured;
  json["refined"]["bond_change"] = report.refined ? report.atoms.bond_change : kNotMeasured;
  json["placement"] = placement_json(report.placement);
  json["blobs"] = Json::array();
  json["anomalous_peaks"] = nullptr;
  if (report.finishing) add_finishing(*report.finishing, report.atoms.model, json);
  if (!report.findings) return json;
  add_findings(*report.findings, report.atoms.model, json);
  json["look_at"] = list_of(residues_to_look_at(report), [&](const ResidueConcern& c) {
    return Json{{"residue", report.atoms.model.residues[c.residue].label()},
                {"cc", report.findings->correlations[c.residue]},
                {"reasons", c.reasons}};
  });
  return json;
}

}  // namespace harker
