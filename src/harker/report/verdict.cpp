#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harker/formats/bytes/text.h"
#include "harker/report/ab_initio_report.h"
#include "harker/report/report.h"

namespace harker {
namespace {

// Overall values under these are those that are usual for an outer shell alone.
constexpr double kPoorCcHalf = 0.9, kPoorSignal = 2;

// Lists warning codes in words, as "a, b and c".
std::string in_words(const std::set<std::string>& codes) {
  std::string text;
  size_t left = codes.size();
  for (const std::string& code : codes) {
    text += code + (--left == 0 ? "" : (left == 1 ? " and " : ", "));
  }
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string model_clause(const ModelReport& model) {
  const char* fits = model.verdict == Verdict::fits ? "fits" : "is doubtful";
  const double r_free = model.refined.value_or(Agreement()).overall.r_free;
  return fmt::format("model {}, with a z score of {:.1f}{}", fits, model.placement.solution.tfz,
                     model.refined && std::isfinite(r_free)
                         ? fmt::format(" and an R-free of {:.3f}", r_free)
                         : "");
}

std::string data_clause(const Report& report, const ShellStatistics& s,
                        const CrystalReport& crystal) {
  const bool is_poor = s.cc_half < kPoorCcHalf || s.i_over_sigma < kPoorSignal;
  const char* grade = is_poor ? "Poor" : (report.warnings.empty() ? "Sound" : "Usable");
  return fmt::format(
      "{} data in {} to {:.2f} A, {:.0f}% complete{}", grade, crystal.group.name(), s.d_min,
      100 * s.completeness,
      std::isfinite(s.cc_half) ? fmt::format(", with a CC1/2 of {:.3f}", s.cc_half) : "");
}

std::string outcome(const Report& report) {
  const std::string structure =
      report.model ? model_clause(*report.model) : ab_initio_clause(report);
  if (report.merging && report.crystal) {
    std::string text = data_clause(report, report.merging->statistics.overall, *report.crystal);
    if (const auto limit = anomalous_limit(report); limit && !report.phasing) {
      text += fmt::format("; the anomalous signal is worth phasing to {:.1f} A", *limit);
    }
    return text + (structure.empty() ? "" : "; the " + structure);
  }
  if (const auto& difference = report.difference) {
    return fmt::format(
        "The difference map has {:.1f} sigma at its largest blob, and an R_iso of {:.3f}",
        difference->blobs.empty() ? 0 : difference->blobs.front().height,
        difference->isomorphism.r_iso);
  }
  if (!structure.empty()) return "The " + structure;
  if (report.stills) {
    return fmt::format("{} of {} stills are indexed", report.stills->indexed,
                       report.stills->frames);
  }
  if (report.crystal) {
    return fmt::format("The crystal has the cell {} in {}", report.crystal->cell.text(),
                       report.crystal->group.name());
  }
  size_t frames = 0, spots = 0;
  for (const SweepReport& sweep : report.sweeps) {
    frames += sweep.experiment.scan.frames.count();
    spots += sweep.spots.value_or(0);
  }
  const bool has_spots = !report.sweeps.empty() && report.sweeps.front().spots;
  return has_spots ? fmt::format("There are {} spots on {} frames", spots, frames)
                   : fmt::format("The headers describe {} frames", frames);
}

}  // namespace

// Differences help to find sites while their half sets correlate by 0.3 (Schneider and Sheldrick
// 2002), and must do so to 5 A, by four standard errors in the first shell.
std::optional<double> anomalous_limit(const Report& report) {
  constexpr double kUsefulCc = 0.3, kCoarsest = 5, kSigmas = 4;
  if (!report.merging || !report.crystal ||
      UnitCell(report.crystal->cell, report.crystal->group).asymmetric_volume() <= kMacromolecule) {
    return std::nullopt;
  }
  double limit = HUGE_VAL;
  for (const ShellStatistics& s : report.merging->statistics.shells) {
    const double pairs = s.anomalous_completeness * static_cast<double>(s.unique) / 2;
    const bool is_useful =
        s.cc_anom >= kUsefulCc && (std::isfinite(limit) || s.cc_anom * std::sqrt(pairs) > kSigmas);
    if (!is_useful) break;
    limit = s.d_min;
  }
  return limit <= kCoarsest ? std::optional(limit) : std::nullopt;
}

void describe_cluster(const Report& own, ClusterReport& cluster) {
  cluster.verdict = verdict_of(own);
  if (!own.crystal || !own.merging) return;
  cluster.group = own.crystal->group;
  cluster.cell = own.crystal->cell;
  cluster.overall = own.merging->statistics.overall;
}

std::string verdict_of(const Report& report) {
  if (report.failure) {
    const std::string& message = report.failure->message;
    return "No result: " + lower_case(message.substr(0, 1)) + message.substr(1, message.find(". "));
  }
  std::set<std::string> repaired, other;
  for (const Warning& warning : report.warnings) {
    const bool is_repair = std::ranges::count(report.repairs, warning.code, &Repair::code) > 0 ||
                           warning.code.starts_with("frames_");
    (is_repair ? repaired : other).insert(warning.code);
  }
  std::string text = outcome(report);
  if (!repaired.empty()) {
    text +=
        fmt::format(", after {} {}", repaired.size(), repaired.size() == 1 ? "repair" : "repairs");
  }
  return text + (other.empty() ? "." : "; take note of " + in_words(other) + ".");
}

}  // namespace harker
