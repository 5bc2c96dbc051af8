#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harker/report/summary.h"

namespace harker {
namespace {

constexpr size_t kListed = 3;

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
  summary.line("Packing",
               fmt::format("{} crystal contacts, {} clashes", findings.packing.contacts.size(),
                           findings.packing.clashes.size()));
}

void describe_concerns(const ModelReport& report, Summary& summary) {
  const std::vector<ResidueConcern> all = residues_to_look_at(report);
  std::vector<std::string> first;
  for (size_t n = 0; n < std::min(kListed, all.size()); ++n) {
    first.push_back(report.atoms.model.residues[all[n].residue].label());
  }
  summary.line("Residues", all.empty() ? "none fits poorly"
                                       : fmt::format("{} to look at, first {}", all.size(),
                                                     fmt::join(first, ", ")));
}

void describe_finishing(const Finishing& done, Summary& summary) {
  summary.line(
      "Refinement",
      fmt::format("{} cycles on {}, ADPs {}{}; {} waters, {} new rotamers, {} peptides flipped",
                  done.cycles, done.is_on_intensities ? "intensities" : "amplitudes",
                  done.adp_model == AdpModel::tls
                      ? "by TLS"
                      : kAdpModelNames[static_cast<size_t>(done.adp_model)],
                  done.twin_domains.empty() ? "" : ", as a twin", done.waters, done.rotamers.size(),
                  done.flips.size()));
  const GeometryCheck& g = done.geometry;
  summary.line("Geometry",
               fmt::format("bonds {} A, angles {} degrees, {} Ramachandran outliers, clashscore {}",
                           figure(g.deviations.bonds, 1, 3), figure(g.deviations.angles, 1, 2),
                           g.ramachandran[2], figure(g.clashscore, 1, 1)));
  for (const LigandPose& pose : done.ligands) {
    if (!pose.is_accepted) continue;
    summary.line("Ligand",
                 fmt::format("{}: occupancy {:.2f}, B {:.0f}, correlation {:.2f} with its omit map",
                             pose.residue, pose.occupancy, pose.b_iso, pose.real_space_cc));
  }
}

std::string scores_text(const MrSolution& solution) {
  std::string text =
      "z score " + figure(solution.tfz, 1, 1) + ", LLG " + figure(solution.llg, 1, 0);
  const auto best = std::ranges::find(solution.copies, solution.tfz, &PlacedCopy::tfz);
  if (best != solution.copies.end() && std::isfinite(best->translation_z)) {
    text += ", TFZ " + figure(best->translation_z, 1, 1);
  }
  if (std::isfinite(solution.refined_z)) {
    text += fmt::format("; z score {:.1f} among its refined rivals", solution.refined_z);
  }
  return text;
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
  summary.line("Solution", fmt::format("{}: {}", kVerdictNames[static_cast<size_t>(report.verdict)],
                                       scores_text(report.placement.solution)));
  if (!report.placed) return;
  summary.line("Placed",
               fmt::format("{}: {}", placement_text(report.placement), r_text(*report.placed)));
  if (!report.refined) return;
  summary.line("Atoms", fmt::format("refined by {:.2f} A r.m.s.: {}", report.atoms.shift,
                                    r_text(*report.refined)));
  if (with_shells) describe_shells(*report.placed, *report.refined, summary);
  if (report.finishing) describe_finishing(*report.finishing, summary);
  if (!report.findings) return;
  describe_findings(*report.findings, report.atoms.model, summary);
  describe_concerns(report, summary);
}

}  // namespace harker
