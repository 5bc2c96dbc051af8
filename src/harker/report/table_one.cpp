#include "harker/report/table_one.h"

#include <fmt/core.h>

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

void add_model(const DataReport& data, const Agreement& refined, const Model& model,
               std::vector<TableRow>& rows) {
  double b = 0, count = 0;
  for (const Atom& atom : model.atoms) {
    if (atom.is_hydrogen()) continue;
    b += atom.b_iso;
    ++count;
  }
  rows.insert(rows.end(),
              {{"Refinement", ""},
               {"Resolution (Å)", fmt::format("{:.2f}–{:.2f}", data.d_max, data.d_min)},
               {"Reflections (free)", fmt::format("{} ({})", data.reflections, data.free)},
               {"Rwork / Rfree",
                fixed(refined.overall.r_work, 3) + " / " + fixed(refined.overall.r_free, 3)},
               {"Atoms other than hydrogen", fixed(count, 0)},
               {"Mean B (Å²)", fixed(b / count, 1)}});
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
  }
  return rows;
}

}  // namespace harker
