#include "harker/report/model_report.h"

namespace harker {

std::vector<ResidueConcern> residues_to_look_at(const ModelReport& report) {
  // The usual real-space correlation under which a residue is worth a look.
  constexpr double kPoorCc = 0.8;
  if (!report.findings) return {};
  const std::vector<double>& correlations = report.findings->correlations;
  std::vector<ResidueConcern> all(correlations.size());
  for (uint32_t r = 0; r < all.size(); ++r) {
    all[r].residue = r;
    if (correlations[r] < kPoorCc) all[r].reasons.emplace_back("poor fit to the map");
  }
  if (report.finishing) {
    for (const auto& [residue, reason] : report.finishing->geometry.flags) {
      if (std::ranges::count(all[residue].reasons, reason) == 0) {
        all[residue].reasons.push_back(reason);
      }
    }
  }
  std::erase_if(all, [&](const ResidueConcern& c) {
    return c.reasons.empty() || report.atoms.model.residues[c.residue].kind == Residue::Kind::water;
  });
  std::ranges::stable_sort(all, std::greater(), [&](const ResidueConcern& c) {
    return static_cast<double>(c.reasons.size()) - std::fmax(correlations[c.residue], 0);
  });
  return all;
}

}  // namespace harker
