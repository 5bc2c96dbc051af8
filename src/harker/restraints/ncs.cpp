#include "harker/restraints/ncs.h"

#include <set>

#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms: the longest distance that is restrained, and the sigma about the copies' mean.
constexpr double kNcsReach = 4.2, kNcsSigma = 0.05;

using ResidueKey = std::tuple<int, char, std::string>;

ResidueKey key_of(const Residue& r) { return {r.number, r.insertion, r.name}; }

// Whether the names of an atom and its like, as Phe's CD1 and CD2, may be swapped in another copy.
bool has_ambiguous_name(const Atom& atom, const std::string& residue) {
  const bool is_ring = (residue == "PHE" || residue == "TYR") && atom.name.size() == 3;
  const bool is_acid = (residue == "ASP" || residue == "GLU") && atom.name.size() == 3;
  return is_ring || is_acid || atom.name.starts_with("NH");
}

// For each atom that all the chains have, its index in each of them.
std::vector<std::vector<uint32_t>> matched_atoms(const Model& model,
                                                 const std::vector<std::string>& chains) {
  std::map<std::pair<ResidueKey, std::string>, std::map<std::string, uint32_t>> by_name;
  for (const Atom& atom : model.atoms) {
    const Residue& r = model.residue_of(atom);
    if (r.kind != Residue::Kind::polymer || atom.altloc != 0 || has_ambiguous_name(atom, r.name) ||
        std::ranges::count(chains, r.chain) == 0) {
      continue;
    }
    by_name[{key_of(r), atom.name}][r.chain] = model.index_of(atom);
  }
  std::vector<std::vector<uint32_t>> matched;
  for (const auto& [name, copies] : by_name) {
    if (copies.size() < chains.size()) continue;
    std::vector<uint32_t>& indices = matched.emplace_back();
    for (const auto& [chain, index] : copies) indices.push_back(index);
  }
  return matched;
}

bool share_an_angle(const Topology& topology, uint32_t a, uint32_t b) {
  return std::ranges::any_of(topology.neighbors[a], [&](uint32_t middle) {
    return middle == b || std::ranges::count(topology.neighbors[middle], b) > 0;
  });
}

}  // namespace

std::vector<std::vector<std::string>> ncs_groups(const Model& model) {
  constexpr double kMinShared = 0.8;
  constexpr size_t kMinResidues = 5;
  std::map<std::string, std::set<ResidueKey>> chains;
  for (const Residue& r : model.residues) {
    if (r.kind == Residue::Kind::polymer) chains[r.chain].insert(key_of(r));
  }
  std::vector<std::vector<std::string>> groups;
  for (const auto& chain : chains) {
    const std::set<ResidueKey>& own = chain.second;
    if (own.size() < kMinResidues) continue;
    const auto known = std::ranges::find_if(groups, [&](const std::vector<std::string>& group) {
      const std::set<ResidueKey>& other = chains.at(group.front());
      const auto shared = std::ranges::count_if(own, [&](auto& r) { return other.contains(r); });
      return static_cast<double>(shared) >=
             kMinShared * static_cast<double>(std::max(own.size(), other.size()));
    });
    (known == groups.end() ? groups.emplace_back() : *known).push_back(chain.first);
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

std::vector<Topology::Distance> ncs_restraints(const Model& model, const Topology& topology) {
  std::vector<Topology::Distance> restraints;
  for (const std::vector<std::string>& chains : ncs_groups(model)) {
    const auto matched = matched_atoms(model, chains);
    std::vector<Vec3> first(matched.size());
    std::ranges::transform(matched, first.begin(),
                           [&](const auto& copies) { return model.atoms[copies[0]].position; });
    for (const ClosePair& pair : close_pairs(first, kNcsReach)) {
      const std::vector<uint32_t>&a = matched[pair.first], &b = matched[pair.second];
      if (share_an_angle(topology, a[0], b[0])) continue;
      double mean = 0;
      for (size_t n = 0; n < chains.size(); ++n) {
        mean += (model.atoms[a[n]].position - model.atoms[b[n]].position).length() /
                static_cast<double>(chains.size());
      }
      for (size_t n = 0; n < chains.size(); ++n) {
        restraints.push_back({{a[n], b[n]}, mean, kNcsSigma});
      }
    }
  }
  return restraints;
}

}  // namespace harker
