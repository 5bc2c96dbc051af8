#include "harker/rebuild/side_chains.h"

#include "harker/model/crystal_atoms.h"
#include "harker/restraints/geometry.h"

namespace harker {
namespace {

// For each chi angle: t for a bond between tetrahedral atoms, which is staggered, and p for one to
// a planar group, which may take any angle.
const std::map<std::string, std::string_view> kChiKinds{
    {"ARG", "tttp"}, {"ASN", "tp"}, {"ASP", "tp"}, {"CYS", "t"},    {"GLN", "ttp"}, {"GLU", "ttp"},
    {"HIS", "tp"},   {"ILE", "tt"}, {"LEU", "tt"}, {"LYS", "tttt"}, {"MET", "ttt"}, {"MSE", "ttt"},
    {"PHE", "tp"},   {"SER", "t"},  {"THR", "t"},  {"TRP", "tp"},   {"TYR", "tp"},  {"VAL", "t"}};

// An atom's place along the side chain: 1 for CA, 2 for CB and so on; 0 for the other main chain.
size_t remoteness(const Atom& atom) {
  if (atom.name == "SE") return 4;
  return atom.name.size() < 2 ? 0 : std::string_view("ABGDEZH").find(atom.name[1]) + 1;
}

struct Rotamer {
  /// The positions of all the residue's atoms.
  std::vector<Vec3> positions;
  double score = 0;
};

// N, CA, CB and the further atoms that define the chi angles, counted within the residue. Empty if
// one is missing, or if the side chain has alternatives or a link.
std::vector<size_t> chi_path(const Model& model, uint32_t residue, const Topology& topology,
                             size_t chis) {
  const auto atoms = model.atoms_of(residue);
  for (const Atom& atom : atoms) {
    const uint32_t a = model.index_of(atom);
    const auto is_outside = [&](uint32_t b) { return model.atoms[b].residue != residue; };
    const auto is_held = [&](const Topology::Distance& d) {
      return std::ranges::count(d.atoms, a) > 0;
    };
    const auto is_to_mate = [&](const Topology::Distance& d) { return d.mate && is_held(d); };
    if (atom.altloc != 0 || atom.occupancy <= 0 || std::ranges::any_of(topology.held, is_held) ||
        (remoteness(atom) > 1 && std::ranges::any_of(topology.bonds, is_to_mate)) ||
        (remoteness(atom) > 1 && std::ranges::any_of(topology.neighbors[a], is_outside))) {
      return {};
    }
  }
  std::vector<size_t> path;
  for (size_t level = 0; level < chis + 3; ++level) {
    const auto found = std::ranges::find_if(atoms, [&](const Atom& atom) {
      const bool is_branch = atom.name.back() == '2';
      return level == 0 ? atom.name == "N" : remoteness(atom) == level && !is_branch;
    });
    if (found == atoms.end()) return {};
    path.push_back(found - atoms.begin());
  }
  return path;
}

std::vector<double> chi_trials(char kind) {
  std::vector<double> angles;
  for (int n = 0; n < (kind == 't' ? 9 : 18); ++n) {
    const int well = n / 3;
    angles.push_back(radians(kind == 't' ? 60 + 120 * well + 15 * (n % 3 - 1) : 20 * n));
  }
  return angles;
}

// The overlap of an atom at a trial position with other residues, waters aside, in angstroms.
double overlap_at(const Model& model, const CrystalAtoms& around, const Atom& atom,
                  const Vec3& position) {
  constexpr double kCarbonLimit = 3.1, kPolarLimit = 2.5;
  double sum = 0;
  around.for_each_near(position, kCarbonLimit, [&](const CrystalAtoms::Image& image) {
    const Atom& other = model.atoms[image.atom];
    const bool is_own = image.is_own && other.residue == atom.residue;
    if (is_own || model.residue_of(other).kind == Residue::Kind::water) return;
    const bool is_polar = atom.element != kCarbon && other.element != kCarbon;
    sum += std::max((is_polar ? kPolarLimit : kCarbonLimit) - image.distance, 0.0);
  });
  return sum;
}

// The maps must prefer the new places of the atoms that move far, on average and by these margins
// in units of their r.m.s. The 2mFo-DFc map leans towards the old ones, so its margin is the
// smaller.
bool is_clearly_better(std::span<const Atom> before, std::span<const Atom> after,
                       const WorkingMaps& maps) {
  constexpr double kBestMargin = 0.25, kDifferenceMargin = 2.5, kMinBest = 0.7, kFar = 0.9;
  const auto mean_of_unmatched = [&](std::span<const Atom> own, std::span<const Atom> others) {
    double best = 0, difference = 0, count = 0;
    for (const Atom& atom : own) {
      const auto is_near = [&](const Atom& other) {
        return (other.position - atom.position).length() < kFar;
      };
      if (std::ranges::any_of(others, is_near)) continue;
      best += maps.best(atom.position);
      difference += maps.difference(atom.position);
      ++count;
    }
    return std::pair(ratio_or_unmeasured(best, count), ratio_or_unmeasured(difference, count));
  };
  const auto [old_best, old_difference] = mean_of_unmatched(before, after);
  const auto [new_best, new_difference] = mean_of_unmatched(after, before);
  return new_best > std::max(old_best + kBestMargin, kMinBest) &&
         new_difference > old_difference + kDifferenceMargin;
}

}  // namespace

// A beam search, one chi angle at a time.
bool set_best_rotamer(Model& model, uint32_t residue, const Topology& topology,
                      const std::function<double(uint32_t, const Vec3&)>& score) {
  constexpr size_t kBeam = 12;
  const auto kinds = kChiKinds.find(model.residues[residue].name);
  if (kinds == kChiKinds.end()) return false;
  const size_t chis = kinds->second.size();
  const std::vector<size_t> path = chi_path(model, residue, topology, chis);
  if (path.empty()) return false;
  const auto atoms = model.atoms_of(residue);
  const uint32_t first = model.index_of(atoms.front());
  std::vector<Rotamer> beam(1);
  for (const Atom& atom : atoms) beam[0].positions.push_back(atom.position);
  for (size_t chi = 0; chi < chis; ++chi) {
    const auto turned = [&](Rotamer rotamer, double angle) {
      const auto at = [&](size_t n) { return rotamer.positions[path[chi + n]]; };
      const Vec3 pivot = at(2);
      const Mat3 turn = rotation(distance_of(pivot, at(1)).slopes[0],
                                 angle - torsion_of(at(0), at(1), pivot, at(3)).value);
      for (uint32_t a = 0; a < atoms.size(); ++a) {
        if (remoteness(atoms[a]) < chi + 3) continue;
        rotamer.positions[a] = pivot + turn * (rotamer.positions[a] - pivot);
        if (remoteness(atoms[a]) == chi + 3 || chi + 1 == chis) {
          rotamer.score += score(first + a, rotamer.positions[a]);
        }
      }
      return rotamer;
    };
    std::vector<Rotamer> next;
    for (const double angle : chi_trials(kinds->second[chi])) {
      for (const Rotamer& rotamer : beam) next.push_back(turned(rotamer, angle));
    }
    std::ranges::stable_sort(next, std::greater(), &Rotamer::score);
    next.resize(std::min(next.size(), kBeam));
    beam = std::move(next);
  }
  for (size_t a = 0; a < atoms.size(); ++a) model.atoms[first + a].position = beam[0].positions[a];
  return true;
}

std::vector<std::string> improve_rotamers(Model& model, const Topology& topology,
                                          const UnitCell& crystal, const WorkingMaps& maps) {
  // A side chain is tried if one of its atoms lies in a hole of the difference map, or outside the
  // 2mFo-DFc map. No atom scores above the cap, so that the main chain's density draws none.
  constexpr double kHole = -2, kOutside = 0.7, kCap = 2.5, kOverlapCost = 3;
  const CrystalAtoms around(model.positions(), crystal);
  const auto score = [&](uint32_t a, const Vec3& position) {
    return std::min(maps.best(position) + maps.difference(position) / 4, kCap) -
           kOverlapCost * overlap_at(model, around, model.atoms[a], position);
  };
  const auto is_poor = [&](const Atom& atom) {
    return remoteness(atom) > 2 &&
           (maps.difference(atom.position) < kHole || maps.best(atom.position) < kOutside);
  };
  std::vector<std::string> changed;
  std::vector<Vec3> taken;
  for (uint32_t r = 0; r < model.residues.size(); ++r) {
    const auto atoms = model.atoms_of(r);
    const std::vector<Atom> before(atoms.begin(), atoms.end());
    if (std::ranges::none_of(atoms, is_poor) || !set_best_rotamer(model, r, topology, score)) {
      continue;
    }
    // Two side chains must not both move into one patch of density.
    const auto is_blocked = [&](const Atom& atom) {
      const auto is_near = [&](const Vec3& other) {
        return (other - atom.position).length() < 2.5;
      };
      return remoteness(atom) > 2 && (std::ranges::any_of(taken, is_near) ||
                                      overlap_at(model, around, atom, atom.position) > 0.5);
    };
    if (is_clearly_better(before, atoms, maps) && std::ranges::none_of(atoms, is_blocked)) {
      changed.push_back(model.residues[r].label());
      for (const Atom& atom : atoms) taken.push_back(atom.position);
    } else {
      std::ranges::copy(before, model.atoms.begin() + model.index_of(atoms.front()));
    }
  }
  return changed;
}

std::vector<std::string> flip_peptides(Model& model, const Topology& topology,
                                       const WorkingMaps& maps) {
  // In units of the maps' r.m.s.: how much higher the difference map must be at the oxygen's new
  // place than at its old one, which must be a hole.
  constexpr double kMinContrast = 5.5, kMaxAtOld = -1.5;
  std::vector<std::string> flipped;
  for (const Topology::Peptide& p : topology.peptides) {
    const Vec3 pivot = model.atoms[p.first_ca].position, old = model.atoms[p.o].position;
    const Vec3 axis = distance_of(model.atoms[p.second_ca].position, pivot).slopes[0];
    const bool is_movable = model.atoms[p.o].altloc == 0 && topology.neighbors[p.n].size() == 2;
    if (!is_movable || maps.difference(old) > kMaxAtOld) continue;
    Operation best{Mat3::identity(), {}};
    for (int angle = 90; angle <= 270; angle += 15) {
      const Mat3 turn = rotation(axis, radians(angle));
      const Operation trial{turn, pivot - turn * pivot};
      if (maps.difference(trial * old) > maps.difference(best * old)) best = trial;
    }
    if (maps.difference(best * old) < maps.difference(old) + kMinContrast ||
        maps.best(best * old) < maps.best(old)) {
      continue;
    }
    for (const uint32_t a : {p.c, p.o, p.n}) model.atoms[a].move(best);
    flipped.push_back(model.residue_of(model.atoms[p.o]).label());
  }
  return flipped;
}

}  // namespace harker
