#include <fmt/core.h>

#include "harker/report/report.h"
#include "harker/report/summary.h"

namespace harker {
namespace {

std::string overall_text(const ShellStatistics& s) {
  return fmt::format("{:.0f}% complete to {:.2f} A, CC1/2{}", 100 * s.completeness, s.d_min,
                     figure(s.cc_half, 6, 3));
}

std::string difference_text(const DifferenceReport& difference, const Model& model) {
  const Isomorphism& iso = difference.isomorphism;
  std::string text = fmt::format("R_iso {:.3f} and CC {:.3f} on {} reflections", iso.r_iso, iso.cc,
                                 iso.reflections);
  for (const auto* regions : {&difference.blobs, &difference.holes}) {
    if (regions->empty()) continue;
    text += fmt::format("; {:+.1f} sigma by {}",
                        (regions == &difference.blobs ? 1 : -1) * regions->front().height,
                        model.residue_of(model.atoms[regions->front().atom]).label());
  }
  return text;
}

}  // namespace

void describe_parts(const Report& report, Summary& summary) {
  size_t used = 0;
  for (const ClusterReport& cluster : report.clusters) used += cluster.sweeps.size();
  const bool is_sorted = report.clusters.size() > 1 || used < report.sweeps.size();
  for (size_t n = 0; is_sorted && n < report.clusters.size(); ++n) {
    const ClusterReport& cluster = report.clusters[n];
    summary.line(
        fmt::format("Cluster {}", n + 1),
        fmt::format("{} of {} sweeps{}", cluster.sweeps.size(), report.sweeps.size(),
                    n == 0 ? ", as above" : ", in " + cluster.folder + ". " + cluster.verdict));
  }
  for (const PartReport& part : report.wavelengths) {
    summary.line("Wavelength", fmt::format("{:.5f} A ({}), {} sweeps: {}", part.wavelength,
                                           part.name, part.count, overall_text(part.overall)));
  }
  for (const PartReport& part : report.conditions) {
    std::string text =
        fmt::format("{}, {} crystals: {}", part.name, part.count, overall_text(part.overall));
    if (part.difference && report.model) {
      text += "; " + difference_text(*part.difference, report.model->atoms.model);
    }
    summary.line("Condition", text);
  }
  if (report.difference && report.model) {
    summary.line("Difference", difference_text(*report.difference, report.model->atoms.model));
  }
}

}  // namespace harker
