#include "harker/restraints/conformers.h"

#include "harker/core/minimise.h"
#include "harker/core/parallel.h"
#include "harker/core/random.h"
#include "harker/restraints/geometry.h"
#include "harker/restraints/stereochemistry.h"

namespace harker {
namespace {

struct Embedding {
  std::vector<Vec3> positions;
  double loss = HUGE_VAL;
};

// Every pair of atoms that are over three bonds apart.
std::vector<Repulsion> inner_repulsions(const Monomer& monomer) {
  static constexpr Mat3 kSame = Mat3::identity();
  constexpr double kNearest = 2.9;  // angstroms
  std::vector<Repulsion> pairs;
  for (uint32_t a = 0; a < monomer.atoms.size(); ++a) {
    const std::vector<int> bonds = monomer.bonds_from(static_cast<int>(a));
    for (uint32_t b = 0; b < a; ++b) {
      if (bonds[b] > 3) pairs.push_back({{a, b}, &kSame, {}, kNearest});
    }
  }
  return pairs;
}

Embedding relaxed(std::vector<Vec3> positions, const Stereochemistry& restraints) {
  const size_t count = positions.size();
  std::vector<double> x;
  for (const Vec3& p : positions) x.insert(x.end(), {p.x, p.y, p.z});
  const auto place = [&](std::span<const double> at) {
    for (size_t a = 0; a < count; ++a) positions[a] = {at[3 * a], at[3 * a + 1], at[3 * a + 2]};
  };
  const auto evaluate = [&](std::span<const double> at, std::span<double> gradient) {
    place(at);
    std::vector<Vec3> by_atom(count);
    const double loss = restraints.loss(positions, by_atom, 1);
    for (size_t i = 0; i < gradient.size(); ++i) {
      gradient[i] = by_atom[i / 3][static_cast<int>(i % 3)];
    }
    return loss;
  };
  // A bond's sigma of 0.02 A sets the scale of the first step.
  const auto precondition = [](std::span<double> gradient) {
    for (double& value : gradient) value *= 1e-4;
  };
  const double loss = minimise({evaluate, precondition, 600, 1e-4}, x);
  place(x);
  return {std::move(positions), loss};
}

// Each atom is put a bond's length beyond one that is placed, in a direction that leads outwards.
std::vector<Vec3> random_tree(const Monomer& monomer, Random& random) {
  const std::vector<int> bonds = monomer.bonds_from(0);
  std::vector<Vec3> positions(monomer.atoms.size());
  for (int depth = 1; depth <= std::ranges::max(bonds); ++depth) {
    for (int a = 0; a < std::ssize(positions); ++a) {
      if (bonds[a] != depth) continue;
      const int parent =
          std::ranges::min(monomer.neighbors(a), {}, [&](int b) { return bonds[b]; });
      positions[a] = positions[parent] + (random.normal_vector() + kUnitVectors[0]).unit() * 1.5;
    }
  }
  return positions;
}

// The torsions about double bonds, as the dictionary's coordinates have them: E stays E.
void hold_double_bonds(const Monomer& monomer, Topology& topology) {
  for (Topology::Torsion& torsion : topology.torsions) {
    const auto& [a, b, c, d] = torsion.atoms;
    const Monomer::Bond* const axis = monomer.bond(static_cast<int>(b), static_cast<int>(c));
    if (torsion.period != 2 || axis == nullptr) continue;
    const auto at = [&](uint32_t i) { return monomer.atoms[i].position; };
    if (monomer.has_positions) {
      torsion.value = std::cos(torsion_of(at(a), at(b), at(c), at(d)).value) > 0 ? 0 : kPi;
    }
    torsion.period = 1;
  }
}

}  // namespace

std::vector<Atom> monomer_atoms(const Monomer& monomer, std::span<const Vec3> positions) {
  std::vector<Atom> atoms;
  atoms.reserve(positions.size());
  for (size_t a = 0; a < positions.size(); ++a) {
    atoms.push_back({.position = positions[a],
                     .element = monomer.atoms[a].element,
                     .name = monomer.atoms[a].name});
  }
  return atoms;
}

std::vector<std::vector<Vec3>> ideal_conformers(const Monomer& monomer) {
  constexpr size_t kStarts = 24, kMaxConformers = 6;
  // In units of the loss: how much more strained than the best a conformer may be, and the best for
  // each atom.
  constexpr double kMaxExtraStrain = 4, kMaxStrain = 15;
  std::vector<Vec3> given(monomer.atoms.size());
  std::ranges::transform(monomer.atoms, given.begin(), &Monomer::Atom::position);
  Model model;
  model.add_residue("A", monomer.name, Residue::Kind::ligand, monomer_atoms(monomer, given));
  Topology topology = topology_of(model, UnitCell(), {{monomer.name, monomer}}, given);
  hold_double_bonds(monomer, topology);
  const Stereochemistry restraints{&topology, inner_repulsions(monomer)};
  // Without coordinates a stereocentre that no restraint fixes could not be known; with them it
  // stays.
  const auto has_given_hands = [&](const std::vector<Vec3>& x) {
    for (size_t a = 0; monomer.has_positions && a < x.size(); ++a) {
      const std::vector<uint32_t>& n = topology.neighbors[a];
      if (n.size() < 3 || monomer.atoms[a].element == kNitrogen) continue;
      const double before = chiral_volume_of(given[a], given[n[0]], given[n[1]], given[n[2]]).value;
      if (std::abs(before) > 1 &&
          before * chiral_volume_of(x[a], x[n[0]], x[n[1]], x[n[2]]).value < 0) {
        return false;
      }
    }
    return true;
  };
  std::vector<Embedding> trials(kStarts);
  parallel_for(kStarts, [&](size_t n) {
    Random random(1, n);
    const bool is_given = n == 0 && monomer.has_positions;
    trials[n] = relaxed(is_given ? given : random_tree(monomer, random), restraints);
    if (!is_given && !has_given_hands(trials[n].positions)) trials[n].loss = HUGE_VAL;
  });
  const double least = std::ranges::min(trials, {}, &Embedding::loss).loss;
  std::vector<std::vector<Vec3>> conformers;
  for (Embedding& trial : trials) {
    const bool is_sound = trial.loss < least + kMaxExtraStrain &&
                          trial.loss < kMaxStrain * static_cast<double>(given.size());
    if (is_sound && conformers.size() < kMaxConformers) {
      conformers.push_back(std::move(trial.positions));
    }
  }
  return conformers;
}

}  // namespace harker
