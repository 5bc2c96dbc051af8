#include "harker/core/parallel.h"
#include "harker/model/crystal_atoms.h"
#include "harker/restraints/stereochemistry.h"

namespace harker {
namespace {

// In angstroms. A hydrogen's radius is less on N or O, which draw its electron away.
constexpr double kHydrogenRadius = 1.17, kPolarHydrogenRadius = 1.0;
// The shortest ordinary distances, in angstroms, of a hydrogen bond's heavy atoms, of its hydrogen
// and acceptor, and of a metal from its ligand.
constexpr double kHydrogenBond = 2.6, kHydrogenToAcceptor = 1.7, kMetalBond = 1.8;
// How much nearer, in angstroms, atoms come that are three bonds apart.
constexpr double kTorsionalAllowance = 0.5;
// No pair repels beyond this distance, in angstroms.
constexpr double kMaxRepulsion = 3.8;

bool is_polar(int element) {
  constexpr int kFluorine = 9;
  return element == kNitrogen || element == kOxygen || element == kFluorine;
}

struct Body {
  uint32_t atom;
  int element;
  bool is_hydrogen;
  Vec3 offset;

  double radius() const {
    if (is_hydrogen) return is_polar(element) ? kPolarHydrogenRadius : kHydrogenRadius;
    constexpr double kMaxRadius = kMaxRepulsion / 2;
    return std::min(van_der_waals_radius(element), kMaxRadius);
  }
};

// A hydrogen's `element` is that of its parent.
double min_distance(const Body& a, const Body& b) {
  const auto is_ion = [](const Body& body) { return !body.is_hydrogen && is_metal(body.element); };
  if (is_ion(a) || is_ion(b)) return a.is_hydrogen || b.is_hydrogen ? 0 : kMetalBond;
  const auto can_bond = [](int element) { return is_polar(element) || element > kPhosphorus; };
  if (can_bond(a.element) && can_bond(b.element) && !(a.is_hydrogen && b.is_hydrogen)) {
    const double beyond_oxygen = a.radius() + b.radius() - 2 * van_der_waals_radius(kOxygen);
    return a.is_hydrogen || b.is_hydrogen ? kHydrogenToAcceptor : kHydrogenBond + beyond_oxygen;
  }
  // The sum of the radii is where the energy is lowest, and packed atoms come a little nearer.
  constexpr double kSoftness = 0.1;
  return a.radius() + b.radius() - kSoftness;
}

// The atoms up to three bonds from each, with the number of bonds. A shared plane counts as a bond.
using BondCounts = std::vector<std::vector<std::pair<uint32_t, int>>>;

int bonds_between(const BondCounts& counts, uint32_t a, uint32_t b) {
  constexpr int kFar = 9;
  for (const auto& [other, count] : counts[a]) {
    if (other == b) return count;
  }
  return kFar;
}

BondCounts bond_counts(const Topology& topology) {
  BondCounts counts(topology.neighbors.size());
  const auto note = [&](uint32_t a, uint32_t b, int count) {
    if (bonds_between(counts, a, b) > 3) counts[a].emplace_back(b, count);
  };
  parallel_each(counts.size(), 256, [&](size_t index) {
    const auto a = static_cast<uint32_t>(index);
    counts[a].emplace_back(a, 0);
    for (size_t n = 0; n < counts[a].size() && counts[a][n].second < 3; ++n) {
      const auto [from, count] = counts[a][n];
      for (const uint32_t b : topology.neighbors[from]) note(a, b, count + 1);
    }
  });
  for (const Topology::Plane& plane : topology.planes) {
    for (const uint32_t a : plane.atoms) {
      for (auto& [b, count] : counts[a]) {
        if (std::ranges::count(plane.atoms, b) > 0) count = std::min(count, 1);
      }
    }
  }
  return counts;
}

class RepulsionFinder {
 public:
  RepulsionFinder(std::span<const Atom> atoms, const Topology& topology, const UnitCell& crystal,
                  const CrystalAtoms& around)
      : atoms_(atoms), crystal_(crystal), counts_(bond_counts(topology)), linked_(atoms.size()) {
    const auto mark = [&](uint32_t a) {
      linked_[a] = true;
      for (const uint32_t b : topology.neighbors[a]) linked_[b] = true;
    };
    for (const auto* list : {&topology.bonds, &topology.held}) {
      for (const Topology::Distance& d : *list) {
        if (!d.mate) continue;
        for (const uint32_t a : d.atoms) mark(a);
      }
    }
    // A molecule with an atom on an axis is completed by its mate.
    constexpr double kOnAxis = 0.4;
    for (uint32_t a = 0; a < atoms.size(); ++a) {
      if (atoms[a].occupancy >= 1 || topology.neighbors[a].empty()) continue;
      around.for_each_near(atoms[a].position, kOnAxis, [&](const CrystalAtoms::Image& image) {
        if (image.atom == a && !image.is_own) mark(a);
      });
    }
  }

  std::optional<Repulsion> between(const Body& a, const Body& b,
                                   const CrystalAtoms::Image& image) const {
    if (!are_both_present(a.atom, b.atom, image)) return std::nullopt;
    const int bonds = image.is_own ? bonds_between(counts_, a.atom, b.atom) +
                                         (a.is_hydrogen ? 1 : 0) + (b.is_hydrogen ? 1 : 0)
                                   : 4;
    const bool has_hydrogen = a.is_hydrogen || b.is_hydrogen;
    if (bonds < (has_hydrogen ? 4 : 3)) return std::nullopt;
    const Mat3& rotation = crystal_.operations()[image.operation].rotation;
    return Repulsion{{a.atom, b.atom},
                     &rotation,
                     a.offset + rotation * atoms_[b.atom].position - image.position,
                     min_distance(a, b) - (bonds == 3 ? kTorsionalAllowance : 0),
                     has_hydrogen,
                     bonds == 3};
  }

 private:
  // Atoms whose occupancies add up to 1 or less may be alternatives, unless they share an altloc.
  bool are_both_present(uint32_t a, uint32_t b, const CrystalAtoms::Image& image) const {
    const Atom &first = atoms_[a], &second = atoms_[b];
    if (!image.is_own) {
      const bool is_on_axis = a == b && image.distance < 1;
      return first.occupancy + second.occupancy > 1.01 && !is_on_axis &&
             !(linked_[a] && linked_[b]);
    }
    const bool are_together =
        first.residue == second.residue || (first.altloc != 0 && first.altloc == second.altloc);
    return first.coexists_with(second) &&
           (are_together || (first.occupancy > 0 && second.occupancy > 0 &&
                             first.occupancy + second.occupancy > 1.01));
  }

  std::span<const Atom> atoms_;
  const UnitCell& crystal_;
  BondCounts counts_;
  /// The atoms at and beside a link to a symmetry mate.
  std::vector<bool> linked_;
};

}  // namespace

std::vector<Repulsion> repulsions_of(std::span<const Atom> atoms,
                                     std::span<const RidingHydrogen> hydrogens,
                                     const Topology& topology, const UnitCell& crystal,
                                     double margin) {
  std::vector<Body> bodies;
  std::vector<Vec3> points;
  const auto add = [&](uint32_t a, bool is_hydrogen, const Vec3& offset) {
    bodies.push_back({a, atoms[a].element, is_hydrogen, offset});
    points.push_back(atoms[a].position + offset);
  };
  for (uint32_t a = 0; a < atoms.size(); ++a) add(a, false, {});
  for (const RidingHydrogen& h : hydrogens) add(h.parent, true, h.offset);
  const CrystalAtoms around(points, crystal);
  const RepulsionFinder finder(atoms, topology, crystal, around);
  return ordered_collect<Repulsion>(points.size(), 256, [&](auto& found, size_t i) {
    // Each pair is taken from its first body, and hydrogens come last.
    const double reach = (bodies[i].is_hydrogen ? 2 * kHydrogenRadius : kMaxRepulsion) + margin;
    around.for_each_near(points[i], reach, [&](const CrystalAtoms::Image& image) {
      const Body& other = bodies[image.atom];
      if (image.atom < i || image.distance > min_distance(bodies[i], other) + margin) return;
      if (const auto pair = finder.between(bodies[i], other, image)) found.push_back(*pair);
    });
  });
}

}  // namespace harker
