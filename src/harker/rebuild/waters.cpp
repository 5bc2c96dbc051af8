#include "harker/rebuild/waters.h"

#include "harker/model/crystal_atoms.h"

namespace harker {
namespace {

// The height of a new water's peak, in units of the difference map's r.m.s.
constexpr double kWaterPeak = 3.2;
// And the least of the 2mFo-DFc map there, likewise.
constexpr double kMinWaterDensity = 0.7;
// A water stays while the data determine its occupancy to be this many sigmas above zero.
constexpr double kMinWaterSigmas = 3;
// In angstroms: the range of a hydrogen bond as a peak shows it, and a water's least distances from
// carbon and from a metal.
constexpr double kMinWaterBond = 2.3, kMaxWaterBond = 3.5, kMinFromCarbon = 2.9,
                 kMinFromMetal = 1.9;

double closest_approach(const Atom& atom) {
  if (is_metal(atom.element)) return kMinFromMetal;
  return atom.element == kNitrogen || atom.element == kOxygen ? kMinWaterBond : kMinFromCarbon;
}

bool is_water(const Model& model, const Atom& atom) {
  return model.residue_of(atom).kind == Residue::Kind::water;
}

}  // namespace

std::vector<bool> doubtful_waters(Refiner& refiner) {
  // Refinement may bring a water a little nearer than it would be built, in angstroms.
  constexpr double kAllowance = 0.15;
  const RefinementTarget& target = refiner.target();
  const Model& model = refiner.model();
  const std::vector<Curvature> curvatures = target.curvatures(model.atoms);
  const CrystalAtoms around(model.positions(), refiner.crystal());
  std::vector<bool> is_doubtful(model.atoms.size());
  for (size_t a = 0; a < model.atoms.size(); ++a) {
    const Atom& water = model.atoms[a];
    if (!is_water(model, water)) continue;
    bool is_crowded = false;
    around.for_each_near(water.position, kMinFromCarbon, [&](const CrystalAtoms::Image& image) {
      const Atom& other = model.atoms[image.atom];
      const bool is_itself = image.atom == a && image.distance < 1;
      const bool gives_way = is_water(model, other) && image.atom != a &&
                             (is_doubtful[image.atom] ||
                              curvatures[image.atom].log_occupancy < curvatures[a].log_occupancy);
      is_crowded = is_crowded || (!is_itself && !gives_way && water.coexists_with(other) &&
                                  water.occupancy + other.occupancy > 1.01 &&
                                  image.distance < closest_approach(other) - kAllowance);
    });
    is_doubtful[a] = is_crowded || curvatures[a].log_occupancy < square(kMinWaterSigmas);
  }
  return is_doubtful;
}

size_t add_waters(Model& model, const UnitCell& crystal, const WorkingMaps& maps) {
  const CrystalAtoms around(model.positions(), crystal);
  const size_t before = model.atoms.size();
  const auto can_bond = [&](uint32_t a) { return model.atoms[a].element != kCarbon; };
  for (const MapPeak& peak :
       unique_peaks(maps.difference_map, crystal, kWaterPeak * maps.difference_rms)) {
    const auto partner = around.nearest(peak.position, kMaxWaterBond, can_bond);
    bool has_room = true;
    around.for_each_near(peak.position, kMinFromCarbon, [&](const CrystalAtoms::Image& image) {
      has_room = has_room && image.distance >= closest_approach(model.atoms[image.atom]);
    });
    const auto is_near = [&](const Atom& added) {
      const Operation op = crystal.to_nearest_image(peak.position, added.position);
      return (op * peak.position - added.position).length() < kMinWaterBond;
    };
    if (!partner || !has_room || maps.best(peak.position) < kMinWaterDensity ||
        std::ranges::any_of(std::span(model.atoms).subspan(before), is_near)) {
      continue;
    }
    // A weak peak is of a water that is less well ordered than its partner.
    const Atom neighbor = model.atoms[partner->atom];
    const double b_iso = (neighbor.b_iso + 5) * (1 + 2 * maps.difference_rms / peak.height);
    const std::array water{Atom{.position = around.back_from(*partner) * peak.position,
                                .element = kOxygen,
                                .b_iso = b_iso,
                                .name = "O"}};
    model.add_residue(std::string(model.residue_of(neighbor).chain), "HOH", Residue::Kind::water,
                      water);
  }
  return model.atoms.size() - before;
}

}  // namespace harker
