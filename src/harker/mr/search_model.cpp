#include "harker/mr/search_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harker/core/statistics.h"
#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// A pLDDT of 70 is the usual limit of a confident prediction.
constexpr double kConfidentPlddt = 0.7;
// Below this sequence identity a model is of a homologue.
constexpr double kSameProtein = 0.9;
// A shorter chain is too small to search with, or to show a trend in its B factors.
constexpr size_t kMinChainResidues = 20;

// Returns the value of full confidence, 1 or 100, if the B-factor column holds pLDDT. Both run up
// to about 100, but pLDDT rises towards a protein's core, where B factors fall.
std::optional<double> plddt_scale(const Model& model) {
  std::vector<Vec3> points;
  std::vector<double> values;
  for (const Atom& atom : model.atoms) {
    if (atom.b_iso < 0 || atom.b_iso > 100 || atom.anisotropy ||
        model.residue_of(atom).kind == Residue::Kind::water) {
      return std::nullopt;
    }
    if (atom.name != "CA" && atom.name != "C4'") continue;
    points.push_back(atom.position);
    values.push_back(atom.b_iso);
  }
  if (values.size() < kMinChainResidues) return std::nullopt;
  const double top = std::ranges::max(values), scale = top <= 1 ? 1 : 100;
  if (top < kConfidentPlddt * scale || top == std::ranges::min(values)) return std::nullopt;
  const std::vector<int> neighbors = neighbor_counts(points, 12);
  Correlation with_burial;
  for (size_t i = 0; i < values.size(); ++i) with_burial.add(values[i], neighbors[i]);
  // A crystal's B factors would hardly crowd just under 100 and never pass it. So crowded values
  // are pLDDT unless they clearly fall with burial, and others only if they rise with it.
  constexpr double kCrowdedMedian = 0.85, kMinCcIfCrowded = -0.2, kMinCc = 0.1;
  const bool is_crowded = median(values) > kCrowdedMedian * scale;
  return with_burial.value() > (is_crowded ? kMinCcIfCrowded : kMinCc) ? std::optional(scale)
                                                                       : std::nullopt;
}

bool is_main_chain(const Atom& atom) {
  return atom.name == "N" || atom.name == "CA" || atom.name == "C" || atom.name == "O" ||
         atom.name == "CB";
}

using Tripeptides = std::set<std::string>;

Tripeptides tripeptides_of(const Model& chain) {
  std::vector<std::string> names;
  for (const Residue& residue : chain.residues) {
    if (residue.kind == Residue::Kind::polymer) names.push_back(residue.name);
  }
  Tripeptides tripeptides;
  for (size_t i = 2; i < names.size(); ++i) {
    tripeptides.insert(names[i - 2] + names[i - 1] + names[i]);
  }
  return tripeptides;
}

}  // namespace

// r.m.s.d. = 1.5 exp(4 (0.7 - pLDDT)) angstroms, and B = 8 pi^2 r.m.s.d.^2 / 3 (Oeffner et al.
// 2022, Acta Cryst. D78, 1303).
std::optional<std::string> convert_plddt(Model& model, bool trims) {
  const auto scale = plddt_scale(model);
  if (!scale) return std::nullopt;
  std::vector<double> best(model.residues.size());
  for (Atom& atom : model.atoms) {
    const double plddt = atom.b_iso / *scale;
    best[atom.residue] = std::max(best[atom.residue], plddt);
    atom.b_iso =
        std::min(8 * kPi * kPi / 3 * square(1.5 * std::exp(4 * (kConfidentPlddt - plddt))), 999.0);
  }
  // Of a prediction that is unsure throughout, the better third is still worth a try.
  const double min_plddt = trims ? std::min(kConfidentPlddt, quantile(best, 2 / 3.0)) : 0;
  const size_t before = model.residues.size();
  model = model.only([&](size_t a) { return best[model.atoms[a].residue] >= min_plddt; });
  std::string note = "Its B factors are confidences (pLDDT), and were turned into B factors";
  if (trims) {
    note += fmt::format("; {} of {} residues were too unsure to keep",
                        before - model.residues.size(), before);
  }
  return note + ".";
}

Model trimmed_for_search(const Model& model, double identity) {
  // Only much the same protein can be expected to bind the same ligands.
  const bool has_polymer = std::ranges::any_of(
      model.residues, [](const Residue& r) { return r.kind == Residue::Kind::polymer; });
  return model.only([&](size_t a) {
    const Atom& atom = model.atoms[a];
    const Residue::Kind kind = model.residue_of(atom).kind;
    if (atom.is_hydrogen() || atom.occupancy <= 0 || kind == Residue::Kind::water) return false;
    return kind == Residue::Kind::polymer || identity >= kSameProtein || !has_polymer;
  });
}

std::vector<DistinctChain> distinct_chains(const Model& model) {
  const std::vector<int> bodies = chain_bodies(model, kMinChainResidues);
  std::vector<DistinctChain> kinds;
  std::vector<Tripeptides> sequences;
  for (int body = 0, last = std::ranges::max(bodies); body <= last; ++body) {
    Model chain = model.only([&](size_t a) { return bodies[a] == body; });
    Tripeptides tripeptides = tripeptides_of(chain);
    // Two chains have one sequence if they share 70% of their tripeptides, which allows for gaps.
    const auto known = std::ranges::find_if(sequences, [&](const Tripeptides& other) {
      const auto shared = std::ranges::count_if(
          tripeptides, [&](const std::string& tripeptide) { return other.contains(tripeptide); });
      return 10 * static_cast<size_t>(shared) >= 7 * std::max(tripeptides.size(), other.size());
    });
    if (known == sequences.end()) {
      kinds.push_back({std::move(chain), 1});
      sequences.push_back(std::move(tripeptides));
      continue;
    }
    DistinctChain& kind = kinds[known - sequences.begin()];
    ++kind.count;
    if (tripeptides.size() > known->size()) {
      kind.model = std::move(chain);
      *known = std::move(tripeptides);
    }
  }
  return kinds;
}

// A protein has 14.1 daltons for each non-hydrogen atom, and 1.23 cubic angstroms for each dalton
// (Matthews 1968, J. Mol. Biol. 33, 491).
double molecular_volume(const Model& model) {
  double atoms = 0;
  for (const Atom& atom : model.atoms) {
    if (!atom.is_hydrogen() && model.residue_of(atom).kind != Residue::Kind::water) {
      atoms += atom.altloc == 0 ? 1 : atom.occupancy;
    }
  }
  return std::max(atoms, 1.0) * 14.1 * 1.23;
}

double expected_rmsd(const Model& model, double identity) {
  const double residues = std::clamp(static_cast<double>(model.residues.size()), 125.0, 1500.0);
  return 0.0569 * std::cbrt(173 + residues) * std::exp(1.52 * (1 - identity));
}

std::vector<Atom> weighted_atoms(const Model& model, double identity) {
  // In square angstroms: what a fully exposed atom gets at any identity, and what it and a
  // side-chain atom get for each unit of 1 - identity.
  constexpr double kSurfaceB = 40, kDivergentSurfaceB = 240, kDivergentSideChainB = 20;
  std::vector<Atom> atoms = model.atoms;
  // An atom is buried if it has as many neighbours within 8 A as the most crowded fifth have.
  const std::vector<int> neighbors = neighbor_counts(model.positions(), 8);
  const double buried = quantile({neighbors.begin(), neighbors.end()}, 0.8) + 1;
  for (size_t a = 0; a < atoms.size(); ++a) {
    const double exposure = std::max(1 - neighbors[a] / buried, 0.0);
    atoms[a].b_iso += (kSurfaceB + kDivergentSurfaceB * (1 - identity)) * square(exposure);
    if (model.residue_of(atoms[a]).name.size() == 3 && !is_main_chain(atoms[a])) {
      atoms[a].b_iso += kDivergentSideChainB * (1 - identity);
    }
  }
  return atoms;
}

Model as_placed(Model model, double identity) {
  if (identity < kSameProtein) model.atoms = weighted_atoms(model, identity);
  return model;
}

}  // namespace harker
