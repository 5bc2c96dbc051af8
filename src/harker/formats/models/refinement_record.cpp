#include "harker/formats/models/refinement_record.h"

#include <fmt/format.h>

#include "harker/core/version.h"
#include "harker/formats/bytes/table_text.h"
#include "harker/formats/models/cif_structure.h"
#include "harker/model/composition.h"

namespace harker {
namespace {

using CifRow = std::vector<std::string>;

std::string figure_or(double value, int decimals, const char* unknown = "?") {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : unknown;
}

// Gathers categories whose rows all begin with the refinement's id.
class RefinementTables {
 public:
  explicit RefinementTables(Probe probe)
      : id_(probe == Probe::electron ? "'ELECTRON CRYSTALLOGRAPHY'" : "'X-RAY DIFFRACTION'"),
        text_(fmt::format("\n_exptl.entry_id model\n_exptl.method {}\n", id_)) {}

  void add(const char* category, const std::string& names, const std::vector<CifRow>& rows) {
    if (rows.empty()) return;
    text_ += cif_loop_head(category, "pdbx_refine_id " + names);
    for (const CifRow& row : rows) text_ += fmt::format("{} {}\n", id_, fmt::join(row, " "));
  }

  /// A category of one row. Each item is a name and its value.
  void add(const char* category, const std::vector<std::pair<std::string, std::string>>& items) {
    text_ += fmt::format("\n_{}.pdbx_refine_id {}\n", category, id_);
    for (const auto& [name, value] : items) {
      text_ += fmt::format("_{}.{} {}\n", category, name, value);
    }
  }

  const std::string& text() const { return text_; }

 private:
  std::string id_, text_;
};

// T's trace is shared with the atoms' own B factors. It is given all that the lowest of them
// leaves.
TlsGroup::Tensors tensors_in_u(const TlsGroup& group, const Model& model) {
  double lowest = HUGE_VAL;
  for (const Atom& atom : model.atoms) {
    if (atom.is_hydrogen() || !group.contains(model.residue_of(atom))) continue;
    lowest = std::min(lowest, atom.b_iso - group.b_tensor(atom.position).dot(Mat3::identity()) / 3);
  }
  const auto [t, l, s] = group.tensors();
  const double to_u = 1 / (8 * kPi * kPi);
  return {(t + Mat3::identity() * lowest) * to_u, l * (to_u * square(degrees(1))),
          s * (to_u * degrees(1))};
}

void add_tls(const RefinementRecord& record, RefinementTables& tables) {
  std::vector<CifRow> groups, ranges;
  std::string names;
  for (const TlsGroup& group : record.finishing.tls_groups) {
    const std::string id = std::to_string(groups.size() + 1);
    CifRow& row = groups.emplace_back(CifRow{id, "refined"});
    for (int i = 0; i < 3; ++i) row.push_back(figure_or(group.origin[i], 4));
    names = "id method origin_x origin_y origin_z";
    const auto [t, l, s] = tensors_in_u(group, record.model);
    for (const auto& [letter, tensor] : {std::pair{'T', t}, {'L', l}, {'S', s}}) {
      for (int n = 0; n < 9; ++n) {
        if (letter != 'S' && n / 3 > n % 3) continue;
        names += fmt::format(" {}[{}][{}]", letter, n / 3 + 1, n % 3 + 1);
        row.push_back(figure_or(tensor.rows[n / 3][n % 3], 4));
      }
    }
    for (const auto& [chain, first, last] : group.ranges) {
      ranges.push_back({std::to_string(ranges.size() + 1), id, cif_quoted(chain),
                        std::to_string(first), cif_quoted(chain), std::to_string(last)});
    }
  }
  tables.add("pdbx_refine_tls", names, groups);
  tables.add("pdbx_refine_tls_group",
             "id refine_tls_id beg_auth_asym_id beg_auth_seq_id end_auth_asym_id end_auth_seq_id",
             ranges);
}

std::string twin_cif(const Finishing& finishing) {
  if (finishing.twin_domains.empty()) return "";
  std::string text =
      cif_loop_head("pdbx_reflns_twin", "domain_id crystal_id diffrn_id operator fraction");
  for (size_t n = 0; const TwinDomain& domain : finishing.twin_domains) {
    text += fmt::format("{} 1 1 '{}' {:.3f}\n", ++n, domain.law, domain.fraction);
  }
  return text;
}

}  // namespace

std::string RefinementRecord::cif() const {
  const RFactors& r = agreement.overall;
  const auto count = [](auto n) { return std::to_string(n); };
  const Composition composition = Composition::of(model);
  RefinementTables tables(probe);
  const auto all = static_cast<double>(r.working + r.free);
  tables.add(
      "refine",
      {{"entry_id", "model"},
       {"pdbx_diffrn_id", "1"},
       {"ls_d_res_high", figure_or(r.d_min, 2)},
       {"ls_d_res_low", figure_or(r.d_max, 2)},
       {"ls_number_reflns_obs", count(r.working + r.free)},
       {"ls_number_reflns_R_work", count(r.working)},
       {"ls_number_reflns_R_free", count(r.free)},
       {"ls_percent_reflns_R_free", figure_or(100 * static_cast<double>(r.free) / all, 2)},
       {"ls_R_factor_R_work", figure_or(r.r_work, 4)},
       {"ls_R_factor_R_free", figure_or(r.r_free, 4)},
       {"B_iso_mean", figure_or(composition.all.mean_b, 2)},
       {"solvent_model_details", "'FLAT BULK SOLVENT MODEL'"},
       {"solvent_model_param_ksol", figure_or(agreement.k_solvent, 3)},
       {"solvent_model_param_bsol", figure_or(agreement.b_solvent, 1)},
       {"pdbx_ls_cross_valid_method", "'FREE R-VALUE'"},
       {"pdbx_stereochemistry_target_values", "'ENGH & HUBER'"},
       {"details",
        fmt::format("'Maximum likelihood on {}. Hydrogens were added in riding positions.{}'",
                    finishing.is_on_intensities ? "intensities" : "amplitudes",
                    finishing.tls_groups.empty() ? "" : " U values: with TLS added.")}});
  tables.add("refine_hist",
             {{"cycle_id", "LAST"},
              {"d_res_high", figure_or(r.d_min, 2)},
              {"d_res_low", figure_or(r.d_max, 2)},
              {"pdbx_number_atoms_protein", count(composition.protein.atoms)},
              {"pdbx_number_atoms_nucleic_acid", count(composition.nucleic_acid.atoms)},
              {"pdbx_number_atoms_ligand", count(composition.ligand.atoms)},
              {"number_atoms_solvent", count(composition.water.atoms)},
              {"number_atoms_total", count(composition.all.atoms)}});
  const GeometryDeviations& d = finishing.geometry.deviations;
  tables.add("refine_ls_restr", "type dev_ideal number",
             {{"r_bond_refined_d", figure_or(d.bonds, 4), count(d.bond_count)},
              {"r_angle_refined_deg", figure_or(d.angles, 3), count(d.angle_count)}});
  std::vector<CifRow> shells;
  shells.reserve(agreement.shells.size());
  for (const RFactors& s : agreement.shells) {
    shells.push_back({figure_or(s.d_min, 4), figure_or(s.d_max, 4), count(s.working), count(s.free),
                      figure_or(s.r_work, 4), figure_or(s.r_free, 4)});
  }
  tables.add("refine_ls_shell",
             "d_res_high d_res_low number_reflns_R_work number_reflns_R_free R_factor_R_work "
             "R_factor_R_free",
             shells);
  add_tls(*this, tables);
  return fmt::format(
             "\n_software.pdbx_ordinal 1\n_software.name Harker\n_software.version '{}'\n"
             "_software.classification refinement\n\n_exptl_crystal.id 1\n\n_diffrn.id 1\n"
             "_diffrn.crystal_id 1\n",
             version()) +
         tables.text() + twin_cif(finishing);
}

std::vector<std::string> RefinementRecord::remarks() const {
  const RFactors& r = agreement.overall;
  std::vector<std::string> lines{
      "REMARK   2", fmt::format("REMARK   2 RESOLUTION. {:7.2f} ANGSTROMS.", r.d_min), "REMARK   3",
      "REMARK   3 REFINEMENT.", fmt::format("REMARK   3   PROGRAM     : HARKER {}", version())};
  const auto add = [&](const char* name, double value, int decimals) {
    lines.push_back(fmt::format("REMARK   3   {} : {}", name, figure_or(value, decimals, "NULL")));
  };
  add("RESOLUTION RANGE HIGH (ANGSTROMS)", r.d_min, 2);
  add("RESOLUTION RANGE LOW  (ANGSTROMS)", r.d_max, 2);
  add("NUMBER OF REFLECTIONS            ", static_cast<double>(r.working + r.free), 0);
  add("R VALUE            (WORKING SET)", r.r_work, 4);
  add("FREE R VALUE                    ", r.r_free, 4);
  add("FREE R VALUE TEST SET COUNT     ", static_cast<double>(r.free), 0);
  add("BOND LENGTHS                 (A)", finishing.geometry.deviations.bonds, 4);
  add("BOND ANGLES            (DEGREES)", finishing.geometry.deviations.angles, 3);
  for (const TwinDomain& domain : finishing.twin_domains) {
    lines.push_back("REMARK   3   TWIN OPERATOR : " + domain.law);
    add("TWIN FRACTION", domain.fraction, 3);
  }
  return lines;
}

}  // namespace harker
