#include "harker/restraints/geometry_check.h"

#include <fmt/core.h>

#include <set>

#include "harker/restraints/geometry.h"
#include "harker/restraints/ramachandran.h"
#include "harker/restraints/stereochemistry.h"

namespace harker {
namespace {

// The wwPDB's reports list a bond or an angle from this many sigmas on.
constexpr double kGeometryOutlier = 5;

double bond_error(const Topology::Distance& bond, std::span<const Vec3> x) {
  const Vec3& second = x[bond.atoms[1]];
  return (x[bond.atoms[0]] - (bond.mate ? *bond.mate * second : second)).length() - bond.length;
}

double angle_error(const Topology::Angle& angle, std::span<const Vec3> x) {
  return angle_of(x[angle.atoms[0]], x[angle.atoms[1]], x[angle.atoms[2]]).value - angle.value;
}

void check_backbone(const Model& model, const Topology& topology, GeometryCheck& check) {
  const auto at = [&](uint32_t a) { return model.atoms[a].position; };
  std::map<uint32_t, const Topology::Peptide*> leading_to;
  for (const Topology::Peptide& peptide : topology.peptides) {
    leading_to.try_emplace(peptide.second_ca, &peptide);
    const uint32_t r = model.atoms[peptide.n].residue;
    if (peptide.is_cis && model.residues[r].name != "PRO") {
      check.flags.push_back({r, "cis peptide, and no proline"});
    }
  }
  std::set<uint32_t> done;
  for (const Topology::Peptide& after : topology.peptides) {
    const auto found = leading_to.find(after.first_ca);
    const uint32_t r = model.atoms[after.first_ca].residue;
    if (found == leading_to.end() || !done.insert(r).second) continue;
    const Topology::Peptide& before = *found->second;
    const double phi =
        torsion_of(at(before.c), at(before.n), at(after.first_ca), at(after.c)).value;
    const double psi = torsion_of(at(before.n), at(after.first_ca), at(after.c), at(after.n)).value;
    const RamachandranRegion region =
        ramachandran_region(model.residues[r].name, model.residue_of(model.atoms[after.n]).name,
                            before.is_cis, degrees(phi), degrees(psi));
    ++check.ramachandran[static_cast<size_t>(region)];
    if (region == RamachandranRegion::outlier) {
      check.flags.push_back(
          {r, fmt::format("Ramachandran outlier ({:.0f}, {:.0f})", degrees(phi), degrees(psi))});
    }
  }
}

void check_clashes(const Model& model, const Topology& topology, const UnitCell& crystal,
                   GeometryCheck& check) {
  // In angstroms inside a repulsion's limit, which lies 0.1 inside the sum of the radii: a clash,
  // and one bad enough to flag.
  constexpr double kClashing = 0.3, kBadClash = 0.6;
  const std::vector<Vec3> x = model.positions();
  const auto hydrogens = riding_hydrogens(model.atoms, topology, Probe::x_ray);
  std::set<std::array<uint32_t, 2>> pairs;
  for (const Repulsion& pair : repulsions_of(model.atoms, hydrogens, topology, crystal, 0)) {
    const double overlap = pair.min_distance - pair.vector(x).length();
    const auto [a, b] = std::minmax(pair.atoms[0], pair.atoms[1]);
    if (pair.is_torsional || overlap < kClashing || !pairs.insert({a, b}).second) continue;
    if (overlap > kBadClash) {
      check.flags.push_back(
          {model.atoms[a].residue, "clashes with " + model.label(model.atoms[b])});
    }
  }
  check.clashes = pairs.size();
  check.clashscore =
      1000 * static_cast<double>(pairs.size()) / static_cast<double>(x.size() + hydrogens.size());
}

}  // namespace

GeometryDeviations deviations_of(std::span<const Vec3> positions, const Topology& topology) {
  const auto rms = [&](const auto& terms, const auto& error_of) {
    double errors = 0, zs = 0;
    for (const auto& term : terms) {
      const double error = error_of(term, positions);
      errors += square(error);
      zs += std::min(square(error / term.sigma), square(kGeometryOutlier));
    }
    const auto count = static_cast<double>(terms.size());
    return std::pair(std::sqrt(ratio_or_unmeasured(errors, count)),
                     std::sqrt(ratio_or_unmeasured(zs, count)));
  };
  const auto [bonds, bond_z] = rms(topology.bonds, bond_error);
  const auto [angles, angle_z] = rms(topology.angles, angle_error);
  return {bonds, degrees(angles), bond_z, angle_z, topology.bonds.size(), topology.angles.size()};
}

GeometryCheck check_geometry(const Model& model, const Topology& topology,
                             const UnitCell& crystal) {
  const std::vector<Vec3> x = model.positions();
  GeometryCheck check{deviations_of(x, topology)};
  const auto flag = [&](uint32_t a, const char* what) {
    check.flags.push_back({model.atoms[a].residue, what + model.atoms[a].name});
  };
  for (const Topology::Distance& bond : topology.bonds) {
    if (std::abs(bond_error(bond, x)) > kGeometryOutlier * bond.sigma) {
      flag(bond.atoms[0], "strained bond at ");
    }
  }
  for (const Topology::Angle& angle : topology.angles) {
    if (std::abs(angle_error(angle, x)) > kGeometryOutlier * angle.sigma) {
      flag(angle.atoms[1], "strained angle at ");
    }
  }
  for (const auto& [a, volume] : topology.chiralities) {
    // A volume under 1 A^3 is that of a flat atom, which has no hand.
    const double now = chiral_volume_of(x[a[0]], x[a[1]], x[a[2]], x[a[3]]).value;
    if (std::abs(volume) < 1 || now * volume > 0) continue;
    ++check.inverted_centres;
    flag(a[0], "wrong chirality at ");
  }
  check_backbone(model, topology, check);
  check_clashes(model, topology, crystal, check);
  return check;
}

}  // namespace harker
