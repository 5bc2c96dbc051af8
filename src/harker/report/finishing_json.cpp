#include "harker/report/finishing_json.h"

#include "harker/model/composition.h"

namespace harker {
namespace {

ReportJson geometry_check_json(const GeometryCheck& check) {
  const GeometryDeviations& d = check.deviations;
  return {{"bonds", d.bonds},
          {"angles", d.angles},
          {"bond_z", d.bond_z},
          {"angle_z", d.angle_z},
          {"ramachandran",
           {{"favoured", check.ramachandran[0]},
            {"allowed", check.ramachandran[1]},
            {"outliers", check.ramachandran[2]}}},
          {"clashes", check.clashes},
          {"clashscore", check.clashscore},
          {"inverted_centres", check.inverted_centres}};
}

ReportJson composition_json(const Composition& c) {
  const auto one = [](const Composition::Class& own) {
    return ReportJson{{"atoms", own.atoms}, {"mean_b", own.mean_b}};
  };
  return {{"protein", one(c.protein)},
          {"nucleic_acid", one(c.nucleic_acid)},
          {"ligand", one(c.ligand)},
          {"water", one(c.water)}};
}

ReportJson pose_json(const LigandPose& pose) {
  return {{"name", pose.name},
          {"accepted", pose.is_accepted},
          {"real_space_cc", pose.real_space_cc},
          {"occupancy", pose.occupancy},
          {"b", pose.b_iso},
          {"omit_sigmas", pose.omit_sigmas},
          {"moved_side_chains", pose.moved},
          {"position", pose.atoms.empty() ? ReportJson() : vector_json(Model{pose.atoms}.centre())},
          {"residue", pose.is_accepted ? ReportJson(pose.residue) : ReportJson()},
          {"reason", pose.is_accepted ? ReportJson() : ReportJson(pose.reason)}};
}

}  // namespace

void add_finishing(const Finishing& finishing, const Model& model, ReportJson& json) {
  json["refinement"] = {
      {"target", finishing.is_on_intensities ? "intensities" : "amplitudes"},
      {"cycles", finishing.cycles},
      {"weight", finishing.weight},
      {"wavelength", finishing.wavelength > 0 ? ReportJson(finishing.wavelength) : ReportJson()},
      {"adp_model", kAdpModelNames[static_cast<size_t>(finishing.adp_model)]},
      {"tls_groups", finishing.tls_groups.size()},
      {"ncs_groups", finishing.ncs_groups},
      {"twin_domains", list_of(finishing.twin_domains,
                               [](const TwinDomain& domain) {
                                 return ReportJson{{"law", domain.law},
                                                   {"fraction", domain.fraction}};
                               })},
      {"waters_given", finishing.waters_given},
      {"rotamers", finishing.rotamers},
      {"flips", finishing.flips},
      {"without_dictionary", finishing.undescribed},
      {"geometry", geometry_check_json(finishing.geometry)},
      {"composition", composition_json(Composition::of(model))}};
  json["ligands"] = list_of(finishing.ligands, pose_json);
}

}  // namespace harker
