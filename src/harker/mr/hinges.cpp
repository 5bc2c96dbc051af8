#include "harker/mr/hinges.h"

#include <fmt/core.h>

#include "harker/model/domains.h"
#include "harker/mr/search_model.h"

namespace harker {
namespace {

// In angstroms: how far the two sides of a cut may have drifted apart and still be joined, beyond
// the length of any residues that are missing between them.
constexpr double kMaxHingeGap = 10, kPerMissingResidue = 3.5;

Vec3 place_of(const Model& model, size_t residue) {
  const auto atoms = model.atoms_of(residue);
  const auto alpha = std::ranges::find(atoms, "CA", &Atom::name);
  return (alpha != atoms.end() ? *alpha : atoms.front()).position;
}

// Each residue's domain. One that is in none, as a ligand, goes with the nearest residue that is.
std::vector<size_t> domain_numbers(const Model& model,
                                   const std::vector<std::vector<uint32_t>>& domains) {
  std::vector<size_t> numbers(model.residues.size(), SIZE_MAX);
  for (size_t n = 0; n < domains.size(); ++n) {
    for (const uint32_t r : domains[n]) numbers[r] = n;
  }
  for (size_t r = 0; r < numbers.size(); ++r) {
    if (numbers[r] != SIZE_MAX) continue;
    double nearest = HUGE_VAL;
    for (size_t n = 0; n < domains.size(); ++n) {
      for (const uint32_t other : domains[n]) {
        const double distance = (place_of(model, r) - place_of(model, other)).length();
        if (distance < nearest) std::tie(nearest, numbers[r]) = std::pair(distance, n);
      }
    }
  }
  return numbers;
}

}  // namespace

HingedModels::HingedModels(std::span<const SearchModel> chains, double max_cut) {
  for (const SearchModel& whole : chains) {
    const Model& model = whole.model;
    std::vector<std::vector<uint32_t>> domains = domains_of(model, max_cut);
    const auto is_elsewhere = [&](const std::vector<uint32_t>& domain) {
      return model.residues[domain.front()].chain != model.residues[domains[0].front()].chain;
    };
    // A model with short peptides beside its chain is not cut.
    const bool is_cut = domains.size() > 1 && std::ranges::none_of(domains, is_elsewhere);
    Chain& chain = chains_.emplace_back(Chain{
        whole.name, as_placed(model, whole.identity),
        is_cut ? domain_numbers(model, domains) : std::vector<size_t>(model.residues.size())});
    for (size_t& number : chain.piece_of) number += pieces_.size();
    for (size_t n = 0; n < (is_cut ? domains.size() : 1); ++n) {
      const size_t own = pieces_.size();
      SearchModel& piece = pieces_.emplace_back(whole);
      chain_of_.push_back(chains_.size() - 1);
      if (!is_cut) continue;
      piece.ensemble.clear();
      piece.model =
          model.only([&](size_t a) { return chain.piece_of[model.atoms[a].residue] == own; });
      piece.name += fmt::format(" {}-{}", model.residues[domains[n].front()].number,
                                model.residues[domains[n].back()].number);
    }
  }
  if (pieces_.size() == chains_.size()) pieces_.clear();
}

MrSolution HingedModels::in_pieces(MrSolution whole) const {
  for (const PlacedCopy& copy : std::exchange(whole.copies, {})) {
    for (size_t n = 0; n < pieces_.size(); ++n) {
      if (chains_[chain_of_[n]].name == copy.name) {
        whole.copies.emplace_back(copy).name = pieces_[n].name;
      }
    }
  }
  return whole;
}

// The gap that is left at the first cut between a piece and the assembly, when the piece has the
// motion that is returned. Empty if there is no such cut, or if its sides are too far apart.
std::optional<std::pair<double, Operation>> HingedModels::fit_to(const Assembly& assembly,
                                                                 size_t piece,
                                                                 const Operation& motion,
                                                                 const UnitCell& crystal) const {
  const Chain& chain = chains_[chain_of_[piece]];
  if (assembly.contains(piece) || chain_of_[assembly.begin()->first] != chain_of_[piece]) {
    return std::nullopt;
  }
  for (size_t r = 1; r < chain.piece_of.size(); ++r) {
    const size_t before = chain.piece_of[r - 1], after = chain.piece_of[r];
    const auto other = assembly.find(before == piece ? after : before);
    if ((before != piece && after != piece) || other == assembly.end() ||
        chain.model.residues[r].kind != Residue::Kind::polymer) {
      continue;
    }
    const Vec3 hinge = (place_of(chain.model, r - 1) + place_of(chain.model, r)) / 2;
    const Operation moved =
        crystal.to_nearest_image(motion * hinge, other->second * hinge) * motion;
    const double gap = (moved * hinge - other->second * hinge).length();
    const int missing = chain.model.residues[r].number - chain.model.residues[r - 1].number - 1;
    if (gap > kMaxHingeGap + kPerMissingResidue * std::clamp(missing, 0, 5)) return std::nullopt;
    return std::pair(gap, moved);
  }
  return std::nullopt;
}

Model HingedModels::assembled(const Assembly& assembly) const {
  const Chain& chain = chains_[chain_of_[assembly.begin()->first]];
  Model model = chain.model;
  for (Atom& atom : model.atoms) {
    const auto motion = assembly.find(chain.piece_of[atom.residue]);
    if (motion != assembly.end()) atom.move(motion->second);
  }
  return model.only(
      [&](size_t a) { return assembly.contains(chain.piece_of[model.atoms[a].residue]); });
}

size_t HingedModels::join(MrSolution& solution, const std::optional<Model>& fixed) const {
  const UnitCell crystal(solution.model.cell.value_or(Cell()),
                         solution.model.group.value_or(SpaceGroup()));
  const auto piece_of = [&](const PlacedCopy& copy) {
    return static_cast<size_t>(std::ranges::find(pieces_, copy.name, &SearchModel::name) -
                               pieces_.begin());
  };
  std::vector<PlacedCopy*> left;
  left.reserve(solution.copies.size());
  for (PlacedCopy& copy : solution.copies) left.push_back(&copy);
  Model model = fixed.value_or(Model());
  size_t parted = 0;
  while (!left.empty()) {
    Assembly assembly{{piece_of(*left.front()), left.front()->motion}};
    left.erase(left.begin());
    for (bool has_grown = true; has_grown;) {
      std::pair<double, Operation> best{HUGE_VAL, {}};
      PlacedCopy* nearest = nullptr;
      for (PlacedCopy* copy : left) {
        const auto fit = fit_to(assembly, piece_of(*copy), copy->motion, crystal);
        if (fit && fit->first < best.first) std::tie(best, nearest) = std::pair(*fit, copy);
      }
      has_grown = nearest != nullptr;
      if (has_grown) assembly[piece_of(*nearest)] = nearest->motion = best.second;
      std::erase(left, nearest);
    }
    const size_t chain = chain_of_[assembly.begin()->first];
    parted += std::ssize(assembly) < std::ranges::count(chain_of_, chain) ? 1 : 0;
    model.append(assembled(assembly));
  }
  model.cell = solution.model.cell;
  model.group = solution.model.group;
  solution.model = std::move(model);
  return parted;
}

}  // namespace harker
