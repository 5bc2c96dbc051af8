#include "harker/mr/search_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harker/core/statistics.h"
#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

constexpr double kSureConfidence = 0.7;
constexpr size_t kLeastChain = 20;

// Both run up to about 100, but confidence rises towards a protein's core, where B factors fall.
// Returns what stands for full confidence.
std::optional<double> confidence_scale(const Model& model) {
  std::vector<Vec3> points;
  std::vector<double> values;
  for (const Atom& atom : model.atoms) {
    if (atom.b < 0 || atom.b > 100 || atom.anisotropy ||
        model.residue_of(atom).kind == Residue::Kind::water) {
      return std::nullopt;
    }
    if (atom.name != "CA" && atom.name != "C4'") continue;
    points.push_back(atom.position);
    values.push_back(atom.b);
  }
  if (values.size() < kLeastChain) return std::nullopt;
  const double top = std::ranges::max(values), scale = top <= 1 ? 1 : 100;
  if (top < kSureConfidence * scale || top == std::ranges::min(values)) return std::nullopt;
  const std::vector<int> neighbors = neighbor_counts(points, 12);
  Correlation with_burial;
  for (size_t i = 0; i < values.size(); ++i) with_burial.add(values[i], neighbors[i]);
  // A crystal's B factors would hardly crowd just under 100 and never pass it.
  const bool is_crowded = median(values) > 0.85 * scale;
  return with_burial.value() > (is_crowded ? -0.2 : 0.1) ? std::optional(scale) : std::nullopt;
}

using Words = std::set<std::string>;

Words triplets_of(const Model& chain) {
  std::vector<std::string> names;
  for (const Residue& residue : chain.residues) {
    if (residue.kind == Residue::Kind::polymer) names.push_back(residue.name);
  }
  Words words;
  for (size_t i = 2; i < names.size(); ++i) words.insert(names[i - 2] + names[i - 1] + names[i]);
  return words;
}

}  // namespace

// The error that a confidence stands for is that of Oeffner et al. 2022, Acta Cryst. D78, 1303.
std::optional<std::string> convert_confidences(Model& model, bool trims) {
  const auto scale = confidence_scale(model);
  if (!scale) return std::nullopt;
  std::vector<double> best(model.residues.size());
  for (Atom& atom : model.atoms) {
    const double confidence = atom.b / *scale;
    best[atom.residue] = std::max(best[atom.residue], confidence);
    atom.b = std::min(
        8 * kPi * kPi / 3 * square(1.5 * std::exp(4 * (kSureConfidence - confidence))), 999.0);
  }
  // Of a prediction that is unsure throughout, the better third is still worth a try.
  const double least = trims ? std::min(kSureConfidence, quantile(best, 2 / 3.0)) : 0;
  const size_t before = model.residues.size();
  model = model.only([&](size_t a) { return best[model.atoms[a].residue] >= least; });
  std::string note = "Its B factors are confidences (pLDDT), and were turned into B factors";
  if (trims) {
    note += fmt::format("; {} of {} residues were too unsure to keep",
                        before - model.residues.size(), before);
  }
  return note + ".";
}

Model stripped(const Model& model, double identity) {
  const bool has_polymer = std::ranges::any_of(
      model.residues, [](const Residue& r) { return r.kind == Residue::Kind::polymer; });
  return model.only([&](size_t a) {
    const Atom& atom = model.atoms[a];
    const Residue::Kind kind = model.residue_of(atom).kind;
    if (atom.is_hydrogen() || atom.occupancy <= 0 || kind == Residue::Kind::water) return false;
    return kind == Residue::Kind::polymer || identity >= 0.9 || !has_polymer;
  });
}

std::vector<ChainKind> chain_kinds(const Model& model) {
  const std::vector<int> bodies = chain_bodies(model, kLeastChain);
  std::vector<ChainKind> kinds;
  std::vector<Words> sequences;
  for (int body = 0, last = std::ranges::max(bodies); body <= last; ++body) {
    Model chain = model.only([&](size_t a) { return bodies[a] == body; });
    Words words = triplets_of(chain);
    const auto known = std::ranges::find_if(sequences, [&](const Words& other) {
      const auto shared = std::ranges::count_if(
          words, [&](const std::string& word) { return other.contains(word); });
      return 10 * static_cast<size_t>(shared) >= 7 * std::max(words.size(), other.size());
    });
    if (known == sequences.end()) {
      kinds.push_back({std::move(chain), 1});
      sequences.push_back(std::move(words));
      continue;
    }
    ChainKind& kind = kinds[known - sequences.begin()];
    ++kind.count;
    if (words.size() > known->size()) {
      kind.model = std::move(chain);
      *known = std::move(words);
    }
  }
  return kinds;
}

// A protein has 14.1 daltons to each atom that is no hydrogen, and 1.23 cubic angstroms to a dalton
// (Matthews 1968, J. Mol. Biol. 33, 491).
double molecular_volume(const Model& model) {
  double atoms = 0;
  for (const Atom& atom : model.atoms) {
    if (!atom.is_hydrogen() && model.residue_of(atom).kind != Residue::Kind::water) {
      atoms += atom.conformation == 0 ? 1 : atom.occupancy;
    }
  }
  return std::max(atoms, 1.0) * 14.1 * 1.23;
}

double expected_error(const Model& model, double identity) {
  const double residues = std::clamp(static_cast<double>(model.residues.size()), 125.0, 1500.0);
  return 0.0569 * std::cbrt(173 + residues) * std::exp(1.52 * (1 - identity));
}

}  // namespace harker
