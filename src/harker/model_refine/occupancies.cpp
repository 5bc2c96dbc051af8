#include "harker/model_refine/occupancies.h"

#include <numeric>
#include <set>

#include "harker/core/parallel.h"

namespace harker {
namespace {

// Occupancies that add up to this much are taken to fill their site.
constexpr double kFull = 0.985;

// Each residue's first relative among those that bonds between alternative atoms join it to.
std::vector<uint32_t> conformer_runs(const Model& model, const Topology& topology) {
  std::vector<uint32_t> first(model.residues.size());
  std::iota(first.begin(), first.end(), 0);
  const auto root = [&](uint32_t r) {
    while (first[r] != r) r = first[r];
    return r;
  };
  const auto join = [&](uint32_t a, uint32_t b) {
    first[std::max(root(a), root(b))] = std::min(root(a), root(b));
  };
  const auto altlocs = [&](uint32_t r) {
    std::set<char> labels;
    for (const Atom& atom : model.atoms_of(r)) labels.insert(atom.altloc);
    labels.erase(0);
    return labels;
  };
  for (const Topology::Distance& bond : topology.bonds) {
    const Atom &a = model.atoms[bond.atoms[0]], &b = model.atoms[bond.atoms[1]];
    if (a.altloc != 0 && b.altloc != 0 && altlocs(a.residue) == altlocs(b.residue)) {
      join(a.residue, b.residue);
    }
  }
  // Residues of one number and different names are alternatives too.
  for (uint32_t r = 1; r < first.size(); ++r) {
    const Residue &a = model.residues[r - 1], &b = model.residues[r];
    if (a.number == b.number && a.insertion == b.insertion && a.chain == b.chain) join(r - 1, r);
  }
  for (uint32_t r = 0; r < first.size(); ++r) first[r] = root(r);
  return first;
}

// Occupancies that differ within a molecule were set so on purpose, as for a loose tail.
bool has_uneven_occupancies(const Model& model, const OccupancyGroup& group) {
  constexpr double kAlike = 0.05;
  return group.conformers.size() == 1 &&
         std::ranges::any_of(group.conformers[0].atoms, [&](uint32_t a) {
           return std::abs(model.atoms[a].occupancy - group.conformers[0].occupancy) > kAlike;
         });
}

}  // namespace

SpecialPosition site_symmetry(const Vec3& position, const UnitCell& crystal, double limit) {
  const Mat3 &axes = crystal.primitive_axes(), inverse = axes.inverse();
  SpecialPosition site{0, 0, {}};
  for (const Operation& op : crystal.operations()) {
    const Vec3 gap = position - op * position, cells = axes * rounded(inverse * gap);
    if ((gap - cells).length() > limit) continue;
    ++site.order;
    site.projection = {site.projection.rotation + op.rotation,
                       site.projection.translation + op.translation + cells};
  }
  site.projection = {site.projection.rotation * (1.0 / site.order),
                     site.projection.translation / site.order};
  // Only the operations of a whole group average to a projection.
  const Mat3& p = site.projection.rotation;
  const Mat3 error = p * p - p;
  return error.dot(error) < 1e-6 ? site : SpecialPosition{0, 1, {Mat3::identity(), {}}};
}

std::vector<SpecialPosition> special_positions(const Model& model, const UnitCell& crystal) {
  // In angstroms, from an atom to its own mate. A lone atom is drawn in from further away.
  constexpr double kOnAxis = 0.4, kLoneOnAxis = 1.2;
  return ordered_collect<SpecialPosition>(model.atoms.size(), 512, [&](auto& found, size_t a) {
    const Atom& atom = model.atoms[a];
    const bool is_lone = model.atoms_of(atom.residue).size() == 1;
    SpecialPosition site = site_symmetry(atom.position, crystal, is_lone ? kLoneOnAxis : kOnAxis);
    site.atom = static_cast<uint32_t>(a);
    if (site.order > 1) found.push_back(site);
  });
}

std::vector<OccupancyGroup> occupancy_groups(const Model& model, const Topology& topology,
                                             std::span<const SpecialPosition> special) {
  const std::vector<uint32_t> runs = conformer_runs(model, topology);
  std::map<uint32_t, std::map<char, OccupancyGroup::Conformer>> by_run;
  std::map<uint32_t, double> capacity;
  for (const SpecialPosition& site : special) {
    capacity[runs[model.atoms[site.atom].residue]] = 1.0 / site.order;
  }
  for (const Atom& atom : model.atoms) {
    const auto has_altloc = [](const Atom& other) { return other.altloc != 0; };
    const bool is_whole_molecule = model.residue_of(atom).kind != Residue::Kind::polymer &&
                                   std::ranges::none_of(model.atoms_of(atom.residue), has_altloc);
    if (atom.occupancy > 0 && (atom.altloc != 0 || is_whole_molecule)) {
      by_run[runs[atom.residue]][atom.altloc].atoms.push_back(model.index_of(atom));
    }
  }
  std::vector<OccupancyGroup> groups;
  for (auto& [run, conformers] : by_run) {
    const bool is_polymer = model.residues[run].kind == Residue::Kind::polymer;
    OccupancyGroup group{.total = capacity.contains(run) && !is_polymer ? capacity[run] : 1};
    double sum = 0;
    for (auto& [altloc, conformer] : conformers) {
      for (const uint32_t a : conformer.atoms) {
        conformer.occupancy +=
            model.atoms[a].occupancy / static_cast<double>(conformer.atoms.size());
      }
      sum += conformer.occupancy;
      group.conformers.push_back(std::move(conformer));
    }
    if (has_uneven_occupancies(model, group)) continue;
    if (sum < kFull * group.total) {
      group.vacancy = group.total - sum;
    } else if (group.conformers.size() == 1) {
      continue;
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace harker
