#include "harker/model/domains.h"

#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// The smallest part that is called a domain.
constexpr size_t kMinDomainResidues = 40;
// In angstroms: residues touch if their trace atoms are this near.
constexpr double kTraceContact = 10;

using Residues = std::vector<uint32_t>;

// The stretch from `first` up to `end` whose removal cuts the fewest contacts.
struct Cut {
  size_t first = 0, end = 0;
  double score = HUGE_VAL;
};

Cut best_cut(std::span<const Vec3> trace) {
  const size_t count = trace.size();
  std::vector<std::vector<uint32_t>> touching(count);
  double total = 0;
  for (const ClosePair& pair : close_pairs(trace, kTraceContact)) {
    touching[pair.first].push_back(pair.second);
    touching[pair.second].push_back(pair.first);
    total += 2;
  }
  Cut best;
  for (size_t first = 0; first + kMinDomainResidues <= count; ++first) {
    // A stretch at the chain's start is the complement of one at its end.
    double across = 0, inside = 0;
    for (size_t end = first + 1; first > 0 && end <= count; ++end) {
      for (const uint32_t other : touching[end - 1]) {
        across += other >= first && other < end ? -1 : 1;
      }
      inside += static_cast<double>(touching[end - 1].size());
      const size_t size = end - first;
      if (size < kMinDomainResidues || count - size < kMinDomainResidues) continue;
      // An inserted domain needs two cuts in the chain, and has to be a little better for that.
      const double score = (across / inside + across / (total - inside)) * (end < count ? 1.2 : 1);
      if (score < best.score) best = {first, end, score};
    }
  }
  return best;
}

void divide(const Residues& residues, std::span<const Vec3> places, double max_cut,
            std::vector<Residues>& domains) {
  std::vector<Vec3> trace(residues.size());
  std::ranges::transform(residues, trace.begin(), [&](uint32_t r) { return places[r]; });
  const Cut cut = best_cut(trace);
  if (!(cut.score < max_cut)) {
    domains.push_back(residues);
    return;
  }
  std::array<Residues, 2> parts;
  for (size_t n = 0; n < residues.size(); ++n) {
    parts[n >= cut.first && n < cut.end ? 1 : 0].push_back(residues[n]);
  }
  for (const Residues& part : parts) divide(part, places, max_cut, domains);
}

}  // namespace

std::vector<std::vector<uint32_t>> domains_of(const Model& model, double max_cut) {
  // CB stands for a residue where there is one, since it points into the core.
  std::vector<Vec3> places(model.residues.size());
  std::map<std::string, Residues> chains;
  for (uint32_t r = 0; r < places.size(); ++r) {
    const auto atoms = model.atoms_of(r);
    const auto beta = std::ranges::find(atoms, "CB", &Atom::name);
    places[r] = (beta != atoms.end() ? *beta : atoms[atoms.size() / 2]).position;
    if (model.residues[r].kind == Residue::Kind::polymer) {
      chains[model.residues[r].chain].push_back(r);
    }
  }
  std::vector<Residues> domains;
  for (const auto& [name, residues] : chains) divide(residues, places, max_cut, domains);
  return domains;
}

}  // namespace harker
