#include "harker/molecule/place_hydrogens.h"

#include "harker/restraints/geometry.h"

namespace harker {
namespace {

// One way in which an atom may carry hydrogens: their directions, and SHELXL's AFIX code.
struct HydrogenGroup {
  std::vector<Vec3> directions;
  int afix = 0;
};

constexpr double kTetrahedron = 109.47;

class HydrogenPlacer {
 public:
  HydrogenPlacer(const Vec3& centre, std::vector<Vec3> neighbors, const Grid3& map, double length)
      : centre_(centre), neighbors_(std::move(neighbors)), map_(map), length_(length) {}

  // The map's height at the lowest of the group's hydrogens, and at their mean.
  std::pair<double, double> heights(const HydrogenGroup& group) const {
    double lowest = HUGE_VAL, sum = 0;
    for (const Vec3& direction : group.directions) {
      const double value = map_.interpolated(centre_ + direction * length_);
      lowest = std::min(lowest, value);
      sum += value;
    }
    return {lowest, sum / static_cast<double>(group.directions.size())};
  }

  HydrogenGroup opposite(int afix) const { return {{away()}, afix}; }

  HydrogenGroup pair() const {
    const Vec3 normal = (neighbors_[0] - centre_).cross(neighbors_[1] - centre_).unit();
    const double half = radians(kTetrahedron / 2);
    return {{away() * std::cos(half) + normal * std::sin(half),
             away() * std::cos(half) - normal * std::sin(half)},
            23};
  }

  // `count` of `places` even places on a cone about the one bond, turned to where the map is
  // highest.
  HydrogenGroup on_cone(int count, int places, double angle, int afix) const {
    const Vec3 reference = neighbors_[0] + perpendicular(neighbors_[0] - centre_);
    HydrogenGroup best;
    for (int turn = 0; turn < 360; turn += 5) {
      HydrogenGroup group{{}, afix};
      for (int n = 0; n < count; ++n) {
        group.directions.push_back(placed_after(reference, neighbors_[0], centre_, 1,
                                                radians(angle),
                                                radians(turn + 360.0 * n / places)) -
                                   centre_);
      }
      if (turn == 0 || heights(group).second > heights(best).second) best = std::move(group);
    }
    return best;
  }

  HydrogenGroup on_carbon() const {
    // In angstroms and degrees: where bonds of sp3, sp2 and sp carbons part.
    constexpr double kSingle = 1.385, kTriple = 1.24, kMeanOfSp2 = 1.425, kLinear = 160,
                     kFlat = 346;
    if (neighbors_.size() == 1) {
      if (bond(0) > kSingle) return on_cone(3, 3, kTetrahedron, 137);
      return bond(0) < kTriple ? opposite(163) : on_cone(2, 2, 120, 93);
    }
    if (neighbors_.size() == 2) {
      if (angle(0, 1) > kLinear) return {};
      const bool is_sp2 = (bond(0) + bond(1)) / 2 < kMeanOfSp2 || std::min(bond(0), bond(1)) < 1.36;
      return is_sp2 ? opposite(43) : pair();
    }
    const bool is_pyramid =
        neighbors_.size() == 3 && angle(0, 1) + angle(1, 2) + angle(0, 2) < kFlat;
    return is_pyramid ? opposite(13) : HydrogenGroup();
  }

  // The groups that N or O might carry, the largest first.
  std::vector<HydrogenGroup> on_donor(int element) const {
    constexpr double kShortestHydroxyl = 1.28, kShortestAmine = 1.25;  // angstroms
    if (neighbors_.size() == 1 && element == kOxygen && bond(0) > kShortestHydroxyl) {
      return {on_cone(1, 1, kTetrahedron, 147)};
    }
    if (element != kNitrogen || neighbors_.empty()) return {};
    if (neighbors_.size() == 1) {
      if (bond(0) < kShortestAmine) return {};
      if (bond(0) < 1.4) return {on_cone(2, 2, 120, 93)};
      return {on_cone(3, 3, kTetrahedron, 137), on_cone(2, 3, kTetrahedron, 3)};
    }
    if (neighbors_.size() == 2 && angle(0, 1) < 160) {
      const HydrogenGroup both = pair();
      return {both, opposite(43), {{both.directions[0]}, 3}, {{both.directions[1]}, 3}};
    }
    const bool is_pyramid = neighbors_.size() == 3 && angle(0, 1) + angle(1, 2) + angle(0, 2) < 345;
    return is_pyramid ? std::vector{opposite(13)} : std::vector<HydrogenGroup>();
  }

 private:
  double bond(size_t n) const { return (neighbors_[n] - centre_).length(); }
  double angle(size_t a, size_t b) const {
    return degrees(angle_of(neighbors_[a], centre_, neighbors_[b]).value);
  }
  Vec3 away() const {
    Vec3 sum;
    for (const Vec3& neighbor : neighbors_) sum += (centre_ - neighbor).unit();
    return distance_of(sum, {}).slopes[0];
  }

  Vec3 centre_;
  std::vector<Vec3> neighbors_;
  const Grid3& map_;
  double length_;
};

// In angstroms: SHELXL's lengths for X-rays, and the nuclei's for electrons.
double riding_length(int element, Probe probe) {
  return (element == kCarbon ? 0.96 : (element == kNitrogen ? 0.88 : 0.84)) +
         (probe == Probe::electron ? 0.13 : 0);
}

// The largest group whose hydrogens all stand above the level in the map.
HydrogenGroup seen_on_donor(const HydrogenPlacer& placer, int element, double level) {
  for (const HydrogenGroup& group : placer.on_donor(element)) {
    if (placer.heights(group).first > level) return group;
  }
  return {};
}

// SHELXL and Olex2 rebuild the hydrogens of every AFIX code but 3 from their own table of bonds,
// and stop if it does not suit the code. Theirs has every atom within the radii plus 0.5 A.
class ShelxBonds {
 public:
  explicit ShelxBonds(const Molecule& molecule)
      : sites_(molecule.sites),
        bonds_(molecule.bonds(kAnyBond)),
        usual_bonds_(molecule.bonds(kUsualBond)) {}

  bool suit(size_t site, size_t neighbors, int afix) const {
    if (sites_[site].order > 1 || bonds_[site].size() != neighbors) return false;
    if (usual_bonds_[site].size() != neighbors) return false;
    // The plane of a terminal XH2 is that of another bond of its neighbour.
    const uint32_t first = bonds_[site].front().atom;
    return afix != 93 || (sites_[first].order == 1 && bonds_[first].size() > 1);
  }

 private:
  // The first leaves room for further refinement. A bond past the second is of disordered atoms,
  // and may yet break.
  static constexpr BondRule kAnyBond{.tolerance = 0.6, .shortest = 0.1, .longest = 4},
      kUsualBond{.tolerance = 0.2};

  const std::vector<Molecule::Site>& sites_;
  std::vector<std::vector<CrystalAtoms::Image>> bonds_, usual_bonds_;
};

}  // namespace

void place_hydrogens(Molecule& molecule, const Grid3& map, double height, Probe probe) {
  const auto bonds = molecule.bonds();
  const ShelxBonds in_shelx(molecule);
  const double level = std::max(0.45 * height, 2 * map.root_mean_square());
  for (size_t n = 0; n < molecule.sites.size(); ++n) {
    Molecule::Site& site = molecule.sites[n];
    const int element = site.atom.element;
    std::vector<Vec3> neighbors;
    bool has_metal = false;
    for (const CrystalAtoms::Image& image : bonds[n]) {
      const Molecule::Site& other = molecule.sites[image.atom];
      has_metal = has_metal || is_metal(other.atom.element);
      if (!is_metal(other.atom.element) && !other.is_partial) neighbors.push_back(image.position);
    }
    const double length = riding_length(element, probe);
    if (site.is_partial || neighbors.empty()) continue;
    const HydrogenPlacer placer(site.atom.position, neighbors, map, length);
    const HydrogenGroup group =
        element == kCarbon ? placer.on_carbon() : seen_on_donor(placer, element, level);
    // A metal may stand in a hydrogen's place, and a hole in the map speaks against one.
    if (group.directions.empty() ||
        placer.heights(group).second < (has_metal ? level / 2 : -level / 2)) {
      continue;
    }
    site.afix = in_shelx.suit(n, neighbors.size(), group.afix) ? group.afix : 3;
    for (const Vec3& direction : group.directions) site.hydrogens.push_back(direction * length);
  }
}

}  // namespace harker
