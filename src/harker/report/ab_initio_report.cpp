#include "harker/report/ab_initio_report.h"

#include <fmt/format.h>

namespace harker {
namespace {

constexpr double kBPerU = 8 * kPi * kPi;

const char* name_of(SolutionVerdict verdict) {
  return kSolutionVerdictNames[static_cast<size_t>(verdict)];
}

ReportJson solved_json(const SolvedMolecule& solved) {
  const MoleculeStatistics& s = solved.statistics;
  const Molecule& molecule = solved.molecule;
  const Mat3 to_fractions = molecule.crystal.axes().inverse();
  const bool has_atoms = solved.verdict != SolutionVerdict::unsolved;
  const auto group_json = [](const SolvedMolecule::Candidate& c) {
    return ReportJson{{"space_group", c.group.name()}, {"score", c.score}, {"r1", c.r1}};
  };
  const auto atom_json = [&](const Atom& atom) {
    return ReportJson{{"name", atom.name},
                      {"element", element_symbol(atom.element)},
                      {"fractional", vector_json(to_fractions * atom.position)},
                      {"occupancy", atom.occupancy * molecule.order_of(atom)},
                      {"u", atom.b_iso / kBPerU}};
  };
  return {{"verdict", name_of(solved.verdict)},
          {"formula", has_atoms ? molecule.formula() : ""},
          {"r1", s.r1},
          {"r1_all", s.r1_all},
          {"wr2", s.wr2},
          {"goodness_of_fit", s.goodness_of_fit},
          {"reflections", s.reflections},
          {"parameters", s.parameters},
          {"highest_peak", s.highest_peak},
          {"deepest_hole", s.deepest_hole},
          {"flack", solved.flack.sigma > 0 ? solved.flack.value : kNotMeasured},
          {"flack_sigma", solved.flack.sigma > 0 ? solved.flack.sigma : kNotMeasured},
          {"trials", solved.trials},
          {"null", solved.null},
          {"space_groups", list_of(solved.candidates, group_json)},
          {"atoms", list_of(has_atoms ? molecule.all_atoms() : std::vector<Atom>(), atom_json)}};
}

ReportJson phasing_json(const SadSummary& s) {
  const auto site_json = [](const Atom& site) {
    return ReportJson{
        {"position", vector_json(site.position)}, {"occupancy", site.occupancy}, {"b", site.b_iso}};
  };
  return {{"verdict", name_of(s.verdict)},
          {"scatterer", element_symbol(s.scatterer.element)},
          {"f_prime", s.scatterer.dispersion.real},
          {"f_double_prime", s.scatterer.dispersion.imaginary},
          {"search_d_min", s.search.d_min},
          {"z_score", s.search.z_score()},
          {"trials", s.search.trials},
          {"null", s.search.null.scores},
          {"sites", list_of(s.sites.atoms, site_json)},
          {"llg", s.llg},
          {"hands", s.hands},
          {"solvent_fraction", s.solvent_fraction},
          {"d_min", s.d_min},
          {"sad_fom", s.sad_fom},
          {"fom", s.fom}};
}

}  // namespace

void add_ab_initio_json(const Report& report, ReportJson& json) {
  if (report.molecule) json["structure"] = solved_json(*report.molecule);
  if (report.phasing) json["phasing"] = phasing_json(*report.phasing);
}

void describe_ab_initio(const Report& report, Summary& summary) {
  if (report.failure) return;
  if (const auto& solved = report.molecule) {
    const MoleculeStatistics& s = solved->statistics;
    summary.line(
        "Structure",
        fmt::format(
            "{}, Z = {}; the best of {} trials has a CC of {:.2f}, against {:.2f} when shuffled",
            solved->molecule.formula(), solved->molecule.formula_units(), solved->trials.size(),
            std::ranges::max(solved->trials), mean_of(solved->null)));
    summary.line("Refined", fmt::format("R1 {:.4f}, wR2 {:.3f}, S {:.2f}, for {} parameters and {} "
                                        "reflections; peak {:.2f}, hole {:.2f}",
                                        s.r1, s.wr2, s.goodness_of_fit, s.parameters, s.reflections,
                                        s.highest_peak, s.deepest_hole));
    if (solved->flack.sigma > 0) {
      summary.line("Hand", fmt::format("Flack x = {:.2f} +- {:.2f}", solved->flack.value,
                                       solved->flack.sigma));
    }
  }
  if (const auto& s = report.phasing) {
    summary.line("Sites",
                 fmt::format("{} {}, found at {:.1f} A with a z score of {:.1f}; LLG {:.0f}",
                             s->sites.atoms.size(), element_symbol(s->scatterer.element),
                             s->search.d_min, s->search.z_score(), s->llg));
    summary.line("Phases", fmt::format("figure of merit {:.2f}, and {:.2f} after density "
                                       "modification to {:.2f} A with {:.0f}% solvent",
                                       s->sad_fom, s->fom, s->d_min, 100 * s->solvent_fraction));
    summary.line("Hand",
                 fmt::format("LLG {:.0f}, against {:.0f} in the other", s->hands[0], s->hands[1]));
  }
}

std::string ab_initio_clause(const Report& report) {
  if (const auto& solved = report.molecule) {
    return fmt::format("structure is {}: {} in {}, with an R1 of {:.3f}", name_of(solved->verdict),
                       solved->molecule.formula(), solved->molecule.crystal.group().name(),
                       solved->statistics.r1);
  }
  if (const auto& s = report.phasing) {
    return fmt::format("phases are {}, from {} {} sites, with a figure of merit of {:.2f}",
                       name_of(s->verdict), s->sites.atoms.size(),
                       element_symbol(s->scatterer.element), s->fom);
  }
  return "";
}

ReportJson molecule_picture(const Molecule& molecule) {
  ReportJson atoms = list_of(molecule.all_atoms(), [](const Atom& atom) {
    const Mat3 u =
        (Mat3::identity() * atom.b_iso + atom.anisotropy.value_or(Mat3())) * (1 / kBPerU);
    return ReportJson{{"at", vector_json(atom.position)},
                      {"element", atom.element},
                      {"label", atom.name},
                      {"site", atom.residue},
                      {"u", list_of(u.rows, vector_json)}};
  });
  ReportJson bonds = ReportJson::array();
  for (size_t n = 0; const auto& images : molecule.bonds()) {
    // Half of each bond, so that one to a symmetry mate shows as a stub.
    const Vec3& from = molecule.sites[n++].atom.position;
    for (const CrystalAtoms::Image& image : images) {
      bonds.push_back({vector_json(from), vector_json((from + image.position) / 2)});
    }
  }
  return {{"atoms", std::move(atoms)}, {"bonds", std::move(bonds)}};
}

}  // namespace harker
