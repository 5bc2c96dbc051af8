#include "harker/report/table_one.h"

#include <fmt/core.h>

#include "harker/model/composition.h"

namespace harker {
namespace {

std::string fixed(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "–";
}

void add_merging(const Report& report, const MergingReport& merging, std::vector<TableRow>& rows) {
  const ShellStatistics &all = merging.statistics.overall,
                        &outer = merging.statistics.shells.back();
  const auto add = [&](const char* name, auto member, int decimals, double factor = 1) {
    const auto of = [&](const ShellStatistics& s) {
      return fixed(factor * static_cast<double>(std::invoke(member, s)), decimals);
    };
    rows.push_back({name, fmt::format("{} ({})", of(all), of(outer))});
  };
  rows.push_back({"Resolution (Å)", fmt::format("{:.2f}–{:.2f} ({:.2f}–{:.2f})", all.d_max,
                                                all.d_min, outer.d_max, outer.d_min)});
  add("Observations", &ShellStatistics::observations, 0);
  add("Unique reflections", &ShellStatistics::unique, 0);
  add("Completeness (%)", &ShellStatistics::completeness, 1, 100);
  add("Multiplicity", &ShellStatistics::multiplicity, 1);
  add("Mean I/σ(I)", &ShellStatistics::i_over_sigma, 1);
  if (report.stills) {
    add("Rsplit", &ShellStatistics::r_split, 3);
  } else {
    add("Rmerge", &ShellStatistics::r_merge, 3);
    add("Rmeas", &ShellStatistics::r_meas, 3);
    add("Rpim", &ShellStatistics::r_pim, 3);
  }
  add("CC1/2", &ShellStatistics::cc_half, 3);
  add("CC*", &ShellStatistics::cc_star, 3);
  if (merging.anomalous) {
    add("Anomalous completeness (%)", &ShellStatistics::anomalous_completeness, 1, 100);
    add("CCanom", &ShellStatistics::cc_anom, 3);
  }
  if (report.diagnosis && std::isfinite(report.diagnosis->wilson_b)) {
    rows.push_back({"Wilson B (Å²)", fixed(report.diagnosis->wilson_b, 1)});
  }
}

void add_geometry(const Finishing& done, std::vector<TableRow>& rows) {
  const GeometryCheck& g = done.geometry;
  rows.insert(rows.end(), {{"R.m.s. deviation of bonds (Å)", fixed(g.deviations.bonds, 3)},
                           {"R.m.s. deviation of angles (°)", fixed(g.deviations.angles, 2)}});
  const size_t residues = g.ramachandran[0] + g.ramachandran[1] + g.ramachandran[2];
  const auto percent = [&](size_t n) {
    return fixed(100 * static_cast<double>(g.ramachandran[n]) / static_cast<double>(residues), 1);
  };
  if (residues > 0) {
    rows.push_back({"Ramachandran favoured / allowed / outliers (%)",
                    fmt::format("{} / {} / {}", percent(0), percent(1), percent(2))});
  }
  rows.push_back({"Clashes for 1,000 atoms", fixed(g.clashscore, 1)});
  if (!done.tls_groups.empty()) {
    rows.push_back({"TLS groups", std::to_string(done.tls_groups.size())});
  }
  for (size_t n = 1; n < done.twin_domains.size(); ++n) {
    rows.push_back({"Twin law (fraction)", fmt::format("{} ({:.2f})", done.twin_domains[n].law,
                                                       done.twin_domains[n].fraction)});
  }
}

void add_model(const DataReport& data, const Agreement& refined, const Model& model,
               std::vector<TableRow>& rows) {
  rows.insert(rows.end(),
              {{"Refinement", ""},
               {"Resolution (Å)", fmt::format("{:.2f}–{:.2f}", data.d_max, data.d_min)},
               {"Reflections (free)", fmt::format("{} ({})", data.reflections, data.free)},
               {"Rwork / Rfree",
                fixed(refined.overall.r_work, 3) + " / " + fixed(refined.overall.r_free, 3)}});
  const Composition c = Composition::of(model);
  const std::array<std::pair<std::string, Composition::Class>, 4> classes{
      {{"protein", c.protein},
       {"nucleic acid", c.nucleic_acid},
       {"ligands and ions", c.ligand},
       {"water", c.water}}};
  rows.push_back({"Atoms other than hydrogen", std::to_string(c.all.atoms)});
  for (const auto& [name, own] : classes) {
    if (own.atoms > 0) rows.push_back({"Atoms of " + name, std::to_string(own.atoms)});
  }
  rows.push_back({"Mean B (Å²)", fixed(c.all.mean_b, 1)});
  for (const auto& [name, own] : classes) {
    if (own.atoms > 0) rows.push_back({"Mean B of " + name + " (Å²)", fixed(own.mean_b, 1)});
  }
}

}  // namespace

std::vector<TableRow> table_one(const Report& report) {
  if (!report.crystal) return {};
  std::vector<TableRow> rows{{"Data collection", ""}};
  if (!report.sweeps.empty() && report.sweeps.front().experiment.beam.wavelength > 0) {
    rows.push_back({"Wavelength (Å)", fixed(report.sweeps.front().experiment.beam.wavelength, 5)});
  }
  if (const auto& s = report.stills) {
    rows.push_back(
        {"Frames / hits / indexed", fmt::format("{} / {} / {}", s->frames, s->hits, s->indexed)});
  }
  const Cell& c = report.crystal->cell;
  rows.insert(rows.end(),
              {{"Space group", report.crystal->group.name()},
               {"a, b, c (Å)", fmt::format("{:.2f}, {:.2f}, {:.2f}", c.a, c.b, c.c)},
               {"α, β, γ (°)", fmt::format("{:.2f}, {:.2f}, {:.2f}", c.alpha, c.beta, c.gamma)}});
  if (report.merging) add_merging(report, *report.merging, rows);
  if (report.data && report.model && report.model->refined) {
    add_model(*report.data, *report.model->refined, report.model->atoms.model, rows);
    if (report.model->finishing) add_geometry(*report.model->finishing, rows);
  }
  return rows;
}

}  // namespace harker
