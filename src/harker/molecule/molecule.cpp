#include "harker/molecule/molecule.h"

#include <fmt/core.h>

#include <numeric>

#include "harker/dual_space/inversion.h"
#include "harker/model_refine/occupancies.h"

namespace harker {
namespace {

void move_site(Molecule::Site& site, const Operation& motion) {
  site.atom.move(motion);
  for (Vec3& offset : site.hydrogens) offset = motion.rotation * offset;
}

// Of the origins that the group allows at half the cell's edges, takes the one nearest the heaviest
// atom, so that the coordinates do not depend on which trial found the structure.
void choose_origin(Molecule& molecule) {
  const UnitCell& crystal = molecule.crystal;
  const Mat3 to_primitive = crystal.primitive_axes().inverse();
  const Vec3 heaviest = std::ranges::max(molecule.sites, {}, [](const Molecule::Site& site) {
                          return site.atom.element;
                        }).atom.position;
  std::pair<double, Vec3> best{HUGE_VAL, {}};
  for (int n = 0; n < 8; ++n) {
    const std::array halves{n % 2, n / 2 % 2, n / 4};
    const Vec3 shift = crystal.axes() * Vec3{0.5 * halves[0], 0.5 * halves[1], 0.5 * halves[2]};
    const bool is_allowed = std::ranges::all_of(crystal.operations(), [&](const Operation& op) {
      const Vec3 change = to_primitive * (op.rotation * shift - shift);
      return (change - rounded(change)).length() < 1e-3;
    });
    const Vec3 moved = heaviest + shift;
    const double distance = (crystal.to_nearest_image(moved, {}) * moved).length();
    if (is_allowed && distance < best.first - 1e-6) best = {distance, shift};
  }
  for (Molecule::Site& site : molecule.sites) site.atom.position += best.second;
}

}  // namespace

std::vector<Atom> Molecule::all_atoms() const {
  std::vector<Atom> atoms;
  atoms.reserve(2 * sites.size());
  for (uint32_t n = 0; n < sites.size(); ++n) atoms.emplace_back(sites[n].atom).residue = n;
  for (uint32_t n = 0; n < sites.size(); ++n) {
    const Atom& parent = sites[n].atom;
    for (const Vec3& offset : sites[n].hydrogens) {
      atoms.push_back({.position = parent.position + offset,
                       .element = kHydrogen,
                       .occupancy = parent.occupancy,
                       .b_iso = parent.b_iso * riding_b_ratio(sites[n]),
                       .name = fmt::format("H{}", atoms.size() - sites.size() + 1),
                       .residue = n});
    }
  }
  return atoms;
}

std::vector<Vec3> Molecule::positions() const {
  std::vector<Vec3> all(sites.size());
  std::ranges::transform(sites, all.begin(), [](const Site& site) { return site.atom.position; });
  return all;
}

std::vector<std::vector<CrystalAtoms::Image>> Molecule::bonds(const BondRule& rule) const {
  const CrystalAtoms around(positions(), crystal);
  std::vector<std::vector<CrystalAtoms::Image>> all(sites.size());
  for (size_t n = 0; n < sites.size(); ++n) {
    const Atom& atom = sites[n].atom;
    around.for_each_near(atom.position, rule.longest, [&](const CrystalAtoms::Image& image) {
      const double limit =
          covalent_radius(atom.element) + covalent_radius(sites[image.atom].atom.element);
      // An atom on a special position comes once for each operation of its site.
      const auto is_same = [&](const CrystalAtoms::Image& other) {
        return (other.position - image.position).length() < 0.1;
      };
      if (image.distance > rule.shortest && image.distance < limit + rule.tolerance &&
          std::ranges::none_of(all[n], is_same)) {
        all[n].push_back(image);
      }
    });
  }
  return all;
}

std::map<int, double> Molecule::contents() const {
  std::map<int, double> counts;
  const auto copies = static_cast<double>(crystal.operations().size()) * crystal.centring();
  for (const Atom& atom : all_atoms()) counts[atom.element] += atom.occupancy * copies;
  return counts;
}

int Molecule::order_of(const Atom& atom) const {
  return site_symmetry(atom.position, crystal, 0.2).order;
}

int Molecule::formula_units() const {
  int order = 1;
  for (const Site& site : sites) order = std::lcm(order, site.is_partial ? 1 : site.order);
  return static_cast<int>(crystal.group().operations().size()) / order;
}

std::string Molecule::formula() const {
  const double copies = formula_units();
  const std::map<int, double> counts = contents();
  std::map<std::pair<int, std::string>, double> sorted;
  for (const auto& [element, count] : counts) {
    const int rank =
        element == kCarbon ? 0 : (element == kHydrogen && counts.contains(kCarbon) ? 1 : 2);
    sorted[{rank, element_symbol(element)}] = std::round(100 * count / copies) / 100;
  }
  std::string text;
  for (const auto& [key, count] : sorted) {
    text += (text.empty() ? "" : " ") + key.second + (count == 1 ? "" : fmt::format("{:g}", count));
  }
  return text;
}

void Molecule::settle_on_axes() {
  constexpr double kOnAxis = 0.7;  // angstroms, from an atom to its mate
  for (Site& site : sites) {
    const SpecialPosition symmetry = site_symmetry(site.atom.position, crystal, kOnAxis);
    site.atom.position = symmetry.projection * site.atom.position;
    site.atom.occupancy *= 1.0 * site.order / symmetry.order;
    site.order = symmetry.order;
  }
}

void Molecule::gather_and_name() {
  if (sites.empty()) return;
  choose_origin(*this);
  const CrystalAtoms around(positions(), crystal);
  const auto bonded = bonds();
  std::vector<std::optional<Operation>> motions(sites.size());
  std::vector<Site> gathered;
  for (uint32_t first = 0; first < sites.size(); ++first) {
    if (motions[first]) continue;
    // Each atom is brought to the mate that is bonded to one already placed.
    std::vector<std::pair<uint32_t, Operation>> fragment{
        {first, motions[first].emplace(Mat3::identity(), Vec3())}};
    Vec3 sum;
    for (size_t n = 0; n < fragment.size(); ++n) {
      const auto [from, motion] = fragment[n];
      sum += motion * sites[from].atom.position;
      for (const CrystalAtoms::Image& image : bonded[from]) {
        if (motions[image.atom]) continue;
        fragment.emplace_back(
            image.atom, motions[image.atom].emplace(motion * around.back_from(image).inverse()));
      }
    }
    const Operation into_cell = crystal.to_nearest_image(sum / static_cast<double>(fragment.size()),
                                                         crystal.axes() * Vec3{0.45, 0.45, 0.45});
    for (const auto& [n, motion] : fragment) {
      move_site(gathered.emplace_back(sites[n]), into_cell * motion);
    }
  }
  std::ranges::stable_sort(gathered, std::greater(),
                           [](const Site& site) { return site.atom.element; });
  sites = std::move(gathered);
  std::map<int, int> numbers;
  for (Site& site : sites) {
    site.atom.name =
        element_symbol(site.atom.element) + std::to_string(++numbers[site.atom.element]);
  }
}

Molecule Molecule::inverted() const {
  const Inversion inversion = inversion_of(crystal);
  Molecule other{inversion.crystal, sites};
  for (Site& site : other.sites) move_site(site, inversion.motion);
  return other;
}

}  // namespace harker
