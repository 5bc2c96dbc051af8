#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harker/report/summary.h"

namespace harker {
namespace {

constexpr size_t kListed = 3;
// The usual real-space correlation under which a residue is worth a look.
constexpr double kPoorResidueCc = 0.8;

std::string r_text(const Agreement& a) {
  return fmt::format("R-work {}, R-free {}", figure(a.overall.r_work, 1, 3),
                     figure(a.overall.r_free, 1, 3));
}

std::string placement_text(const ModelPlacement& placement) {
  if (const auto& change = placement.reindexing) {
    return *change == BasisChange()
               ? "where it stood"
               : fmt::format("where it stood, but for the indexing ({})", change->text());
  }
  std::map<std::string, int> counts;
  for (const PlacedCopy& copy : placement.solution.copies) ++counts[copy.name];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} x {}", count, name));
  return fmt::format("{}, by molecular replacement", fmt::join(parts, ", "));
}

void describe_shells(const Agreement& placed, const Agreement& refined, Summary& summary) {
  summary.out +=
      "\n                                    placed          refined\n"
      "  d_max  d_min  working  free  R-work  R-free   R-work  R-free\n";
  for (size_t n = 0; n < placed.shells.size(); ++n) {
    const RFactors &before = placed.shells[n], &after = refined.shells[n];
    summary.out += fmt::format("{}{}{:9}{:6}{}{}{}{}\n", figure(before.d_max, 7, 2),
                               figure(before.d_min, 7, 2), before.working, before.free,
                               figure(before.r_work, 8, 3), figure(before.r_free, 8, 3),
                               figure(after.r_work, 9, 3), figure(after.r_free, 8, 3));
  }
  summary.out += "\n";
}

void describe_findings(const Validation& findings, const Model& model, Summary& summary) {
  for (size_t n = 0; n < std::min(kListed, findings.blobs.size()); ++n) {
    const Blob& b = findings.blobs[n];
    summary.line(n == 0 ? "Blobs" : "",
                 fmt::format("{:.0f} A^3, {:.1f} sigma, at {:.1f},{:.1f},{:.1f} by {}", b.volume,
                             b.height, b.position.x, b.position.y, b.position.z,
                             model.residue_of(model.atoms[b.atom]).label()));
  }
  if (const auto& peaks = findings.anomalous_peaks) {
    std::vector<std::string> tops;
    for (size_t n = 0; n < std::min(kListed, peaks->size()); ++n) {
      tops.push_back(fmt::format("{:.1f} sigma by {}", (*peaks)[n].height,
                                 model.label(model.atoms[(*peaks)[n].atom])));
    }
    summary.line("Anomalous", tops.empty() ? "no peaks" : fmt::to_string(fmt::join(tops, ", ")));
  }
  size_t total = 0, poor = 0;
  for (size_t r = 0; r < model.residues.size(); ++r) {
    if (model.residues[r].kind == Residue::Kind::water) continue;
    ++total;
    poor += findings.correlations[r] < kPoorResidueCc ? 1 : 0;
  }
  summary.line("Residues", fmt::format("{} of {} correlate with the map under {}", poor, total,
                                       kPoorResidueCc));
  summary.line("Packing",
               fmt::format("{} crystal contacts, {} clashes", findings.packing.contacts.size(),
                           findings.packing.clashes.size()));
}

}  // namespace

void describe_data(const DataReport& data, Summary& summary) {
  if (data.file.empty()) return;
  summary.line("Data",
               fmt::format("{} reflections ({} free) from {:.1f} to {:.2f} A, by {}; L test {}",
                           data.reflections, data.free, data.d_max, data.d_min, data.labels.front(),
                           figure(data.twinning.mean_l, 1, 3)));
}

void describe_model(const ModelReport& report, bool with_shells, Summary& summary) {
  summary.line("Solution",
               fmt::format("{}: z score {}", kVerdictNames[static_cast<size_t>(report.verdict)],
                           figure(report.placement.solution.tfz, 1, 1)));
  if (!report.placed) return;
  summary.line("Placed",
               fmt::format("{}: {}", placement_text(report.placement), r_text(*report.placed)));
  if (!report.refined) return;
  summary.line("Atoms", fmt::format("refined by {:.2f} A r.m.s.: {}", report.atoms.shift,
                                    r_text(*report.refined)));
  if (with_shells) describe_shells(*report.placed, *report.refined, summary);
  if (report.findings) describe_findings(*report.findings, report.atoms.model, summary);
}

}  // namespace harker
