#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/core/version.h"
#include "harker/formats/models/small_molecule_files.h"

namespace harker {
namespace {

struct CoreCifText {
  void item(std::string_view tag, const std::string& value) {
    out += fmt::format("_{:<40} {}\n", tag, value);
  }
  void number(std::string_view tag, double value, int decimals = 0) {
    item(tag, std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "?");
  }
  void count(std::string_view tag, size_t value) { item(tag, std::to_string(value)); }
  void loop(std::string_view category, std::initializer_list<const char*> names) {
    out += "loop_\n";
    for (const char* name : names) out += fmt::format("_{}_{}\n", category, name);
  }

  std::string out;
};

void add_core_crystal(const Molecule& molecule, CoreCifText& cif) {
  const SpaceGroup& group = molecule.crystal.group();
  const Cell& cell = molecule.crystal.cell();
  cif.item("chemical_formula_sum", "'" + molecule.formula() + "'");
  const std::array names{"length_a",    "length_b",   "length_c",
                         "angle_alpha", "angle_beta", "angle_gamma"};
  for (size_t i = 0; i < names.size(); ++i) {
    cif.number(std::string("cell_") + names[i], cell.parameters()[i], 4);
  }
  cif.number("cell_volume", cell.volume(), 2);
  cif.count("cell_formula_units_Z", molecule.formula_units());
  cif.count("space_group_IT_number", group.number());
  cif.item("space_group_name_H-M_alt", "'" + group.name() + "'");
  cif.item("space_group_name_Hall", "'" + group.hall_symbol() + "'");
  cif.loop("space_group_symop", {"operation_xyz"});
  for (const Operation& op : group.operations()) cif.out += "'" + op.text() + "'\n";
}

void add_core_experiment(const MoleculeData& data, const MoleculeStatistics& s,
                         const MergingStatistics* merging, CoreCifText& cif) {
  const double wavelength = data.wavelength > 0 ? data.wavelength : kNotMeasured;
  cif.item("diffrn_radiation_probe", data.probe == Probe::electron ? "electron" : "x-ray");
  cif.number("diffrn_radiation_wavelength", wavelength, 5);
  cif.number("diffrn_reflns_theta_min", degrees(std::asin(wavelength / (2 * s.d_max))), 3);
  cif.number("diffrn_reflns_theta_max", degrees(std::asin(wavelength / (2 * s.d_min))), 3);
  if (merging != nullptr) {
    cif.count("diffrn_reflns_number", merging->overall.observations);
    cif.number("diffrn_reflns_av_R_equivalents", merging->overall.r_merge, 4);
    cif.number("diffrn_measured_fraction_theta_max", merging->overall.completeness, 3);
  }
  cif.count("reflns_number_total", s.reflections);
  cif.count("reflns_number_gt", s.strong);
  cif.item("reflns_threshold_expression", "'I > 2\\s(I)'");
}

void add_core_refinement(const SolvedMolecule& solved, CoreCifText& cif) {
  const MoleculeStatistics& s = solved.statistics;
  cif.item("refine_ls_structure_factor_coef", "Fsqd");
  cif.item("refine_ls_weighting_scheme", "calc");
  cif.item("refine_ls_weighting_details",
           fmt::format("'w=1/[\\s^2^(Fo^2^)+({:.4f}P)^2^] where P=(Fo^2^+2Fc^2^)/3'", s.weight));
  if (s.extinction > 0) cif.number("refine_ls_extinction_coef", s.extinction, 5);
  cif.count("refine_ls_number_reflns", s.reflections);
  cif.count("refine_ls_number_parameters", s.parameters);
  cif.number("refine_ls_R_factor_gt", s.r1, 4);
  cif.number("refine_ls_R_factor_all", s.r1_all, 4);
  cif.number("refine_ls_wR_factor_ref", s.wr2, 4);
  cif.number("refine_ls_goodness_of_fit_ref", s.goodness_of_fit, 3);
  if (solved.flack.sigma > 0) {
    cif.item("refine_ls_abs_structure_Flack", fmt::format("{:.3f}({:.0f})", solved.flack.value,
                                                          std::ceil(1000 * solved.flack.sigma)));
  }
  cif.number("refine_diff_density_max", s.highest_peak, 3);
  cif.number("refine_diff_density_min", s.deepest_hole, 3);
}

void add_core_atoms(const Molecule& molecule, CoreCifText& cif) {
  const Mat3 to_fractions = molecule.crystal.axes().inverse();
  cif.loop("atom_site", {"label", "type_symbol", "fract_x", "fract_y", "fract_z", "U_iso_or_equiv",
                         "adp_type", "occupancy", "calc_flag"});
  std::string tensors;
  for (const Atom& atom : molecule.all_atoms()) {
    const Vec3 p = to_fractions * atom.position;
    // A CIF's occupancy is the chemical one, whatever the site's symmetry.
    const int order = molecule.order_of(atom);
    cif.out += fmt::format("{} {} {:.5f} {:.5f} {:.5f} {:.5f} {} {:.3f} {}\n", atom.name,
                           element_symbol(atom.element), p.x, p.y, p.z,
                           atom.b_iso / (8 * kPi * kPi), atom.anisotropy ? "Uani" : "Uiso",
                           atom.occupancy * order, atom.is_hydrogen() ? "calc" : "d");
    if (!atom.anisotropy) continue;
    tensors += fmt::format("{} {:.5f}\n", atom.name,
                           fmt::join(reciprocal_axis_u(atom, molecule.crystal), " "));
  }
  if (tensors.empty()) return;
  cif.loop("atom_site_aniso", {"label", "U_11", "U_22", "U_33", "U_23", "U_13", "U_12"});
  cif.out += tensors;
}

}  // namespace

std::string core_cif(const SolvedMolecule& solved, const MoleculeData& data,
                     const MergingStatistics* merging) {
  CoreCifText cif{"data_solved\n"};
  for (const char* tag : {"audit_creation_method", "computing_structure_solution",
                          "computing_structure_refinement"}) {
    cif.item(tag, fmt::format("'Harker {}'", version()));
  }
  add_core_crystal(solved.molecule, cif);
  add_core_experiment(data, solved.statistics, merging, cif);
  add_core_refinement(solved, cif);
  add_core_atoms(solved.molecule, cif);
  return cif.out;
}

}  // namespace harker
