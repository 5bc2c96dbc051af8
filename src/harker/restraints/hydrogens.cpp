#include "harker/restraints/hydrogens.h"

#include "harker/restraints/geometry.h"

namespace harker {
namespace {

constexpr double kTetrahedralAngle = radians(109.47);
// In angstroms: longer than any bond of hydrogen to C, N, O or S.
constexpr double kMaxHydrogenBond = 1.45;

// In angstroms, for X-rays and for nuclei (Williams et al. 2018, Protein Sci. 27, 293).
double bond_to_hydrogen(int element, Probe probe) {
  if (probe == Probe::electron) return element == kCarbon ? 1.09 : 1.02;
  return element == kCarbon ? 0.97 : 0.86;
}

// The bonded atoms of one conformation: the atom's own, or the first that there is.
std::vector<uint32_t> neighbors_in(std::span<const Atom> atoms, const Topology& topology,
                                   uint32_t a, char altloc) {
  std::vector<uint32_t> found;
  for (const uint32_t b : topology.neighbors[a]) {
    if (altloc == 0) altloc = atoms[b].altloc;
    if (atoms[b].altloc == 0 || atoms[b].altloc == altloc) found.push_back(b);
  }
  return found;
}

// The unit vectors from an atom with one heavy neighbour to its two or three hydrogens.
std::vector<Vec3> terminal_directions(std::span<const Atom> atoms, const Topology& topology,
                                      uint32_t a, uint32_t stem) {
  std::vector<uint32_t> beyond = neighbors_in(atoms, topology, stem, atoms[a].altloc);
  std::erase(beyond, a);
  const int count = topology.hydrogens[a];
  const bool is_stem_planar = beyond.size() + topology.hydrogens[stem] == 2;
  if (beyond.empty() || count < 2 || (count == 2 && !is_stem_planar)) return {};
  std::vector<Vec3> directions;
  directions.reserve(count);
  for (int n = 0; n < count; ++n) {
    directions.push_back(
        placed_after(atoms[beyond[0]].position, atoms[stem].position, atoms[a].position, 1,
                     count == 2 ? radians(120) : kTetrahedralAngle, kPi + 2 * kPi * n / count) -
        atoms[a].position);
  }
  return directions;
}

std::vector<Vec3> hydrogen_directions(std::span<const Atom> atoms, const Topology& topology,
                                      uint32_t a) {
  const std::vector<uint32_t> around = neighbors_in(atoms, topology, a, atoms[a].altloc);
  if (around.size() == 1) return terminal_directions(atoms, topology, a, around[0]);
  std::vector<Vec3> bonds;
  Vec3 away;
  for (const uint32_t b : around) {
    away += bonds.emplace_back(distance_of(atoms[a].position, atoms[b].position).slopes[0]);
  }
  if (away.length() < 0.1) return {};
  if (topology.hydrogens[a] == 1) return {away.unit()};
  const Vec3 normal = bonds[0].cross(bonds[1]);
  if (around.size() != 2 || topology.hydrogens[a] != 2 || normal.length() < 0.1) return {};
  const Vec3 middle = away.unit() * std::cos(kTetrahedralAngle / 2);
  const Vec3 apart = normal.unit() * std::sin(kTetrahedralAngle / 2);
  return {middle + apart, middle - apart};
}

// Orthonormal axes, as columns, from an atom and two others.
Mat3 frame_of(const Vec3& origin, const Vec3& first, const Vec3& second) {
  const Vec3 x = distance_of(first, origin).slopes[0], normal = x.cross(second - origin);
  const Vec3 z = normal.length() > kDegenerate ? normal.unit() : perpendicular(x);
  return Mat3::from_columns(x, z.cross(x), z);
}

// How the surroundings of an atom have turned since the given model.
Mat3 turn_at(uint32_t a, const Model& refined, const Topology& topology, const Model& given) {
  const char altloc = refined.atoms[a].altloc;
  std::vector<uint32_t> around = neighbors_in(refined.atoms, topology, a, altloc);
  if (around.size() == 1) {
    std::ranges::copy(neighbors_in(refined.atoms, topology, around[0], altloc),
                      std::back_inserter(around));
    std::erase(around, a);
  }
  if (around.size() < 2) return Mat3::identity();
  std::array<Vec3, 3> now, before;
  const std::array three{a, around[0], around[1]};
  for (size_t i = 0; i < three.size(); ++i) {
    const auto old = given.find(refined.address_of(refined.atoms[three[i]]));
    if (!old) return Mat3::identity();
    now[i] = refined.atoms[three[i]].position;
    before[i] = given.atoms[*old].position;
  }
  return frame_of(now[0], now[1], now[2]) * frame_of(before[0], before[1], before[2]).transposed();
}

const Atom* parent_of(const Atom& hydrogen, const Model& model) {
  const Atom* parent = nullptr;
  double nearest = kMaxHydrogenBond;
  for (const Atom& atom : model.atoms_of(hydrogen.residue)) {
    const double distance = (atom.position - hydrogen.position).length();
    if (atom.is_hydrogen() || !atom.coexists_with(hydrogen) || distance >= nearest) continue;
    nearest = distance;
    parent = &atom;
  }
  return parent;
}

}  // namespace

std::vector<RidingHydrogen> riding_hydrogens(std::span<const Atom> atoms, const Topology& topology,
                                             Probe probe) {
  std::vector<RidingHydrogen> hydrogens;
  for (uint32_t a = 0; a < atoms.size(); ++a) {
    if (topology.hydrogens[a] == 0 || topology.neighbors[a].empty()) continue;
    for (const Vec3& direction : hydrogen_directions(atoms, topology, a)) {
      hydrogens.push_back({a, direction * bond_to_hydrogen(atoms[a].element, probe)});
    }
  }
  return hydrogens;
}

std::vector<Atom> with_hydrogens(std::span<const Atom> atoms,
                                 std::span<const RidingHydrogen> hydrogens) {
  std::vector<Atom> all;
  all.reserve(atoms.size() + hydrogens.size());
  all.assign(atoms.begin(), atoms.end());
  for (const RidingHydrogen& h : hydrogens) {
    const Atom& parent = atoms[h.parent];
    all.push_back({parent.position + h.offset, kHydrogen, parent.occupancy, parent.b_iso,
                   std::nullopt, "H", parent.altloc, 0, parent.residue});
  }
  return all;
}

Model with_given_hydrogens(const Model& refined, const Topology& topology, const Model& given) {
  Model whole = refined;
  for (const Atom& hydrogen : given.atoms) {
    const Atom* const old = hydrogen.is_hydrogen() ? parent_of(hydrogen, given) : nullptr;
    const auto a = old != nullptr ? refined.find(given.address_of(*old)) : std::nullopt;
    if (!a) continue;
    const Atom& parent = refined.atoms[*a];
    Atom& moved = whole.atoms.emplace_back(hydrogen);
    moved.position = parent.position +
                     turn_at(*a, refined, topology, given) * (hydrogen.position - old->position);
    moved.b_iso = parent.b_iso;
    moved.anisotropy.reset();
    moved.residue = parent.residue;
    if (hydrogen.altloc == parent.altloc && hydrogen.occupancy > 0) {
      moved.occupancy = parent.occupancy;
    }
  }
  std::ranges::stable_sort(whole.atoms, {}, &Atom::residue);
  return whole;
}

}  // namespace harker
