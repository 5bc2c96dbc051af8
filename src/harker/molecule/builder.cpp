#include "harker/molecule/builder.h"

#include "harker/molecule/place_hydrogens.h"

namespace harker {
namespace {

// In angstroms: a peak nearer than this to an atom is a hydrogen, a ripple or a displacement.
constexpr double kNearestPeak = 1.05;

}  // namespace

MoleculeBuilder::MoleculeBuilder(const MoleculeData& data, const std::vector<int>& elements,
                                 const SpaceGroup& group, Accelerator* accelerator)
    : probe_(data.probe),
      has_hydrogen_(std::ranges::count(elements, kHydrogen) > 0),
      accelerator_(accelerator),
      fit_(data, group, accelerator),
      choice_(elements, data.probe, fit_.observed()),
      molecule_{fit_.observed().crystal} {}

void MoleculeBuilder::start(std::span<const MapPeak> peaks) {
  constexpr double kStartingB = 2.5, kPeakError = 0.2;
  constexpr int kMaxRounds = 6;
  std::vector<double> heights;
  for (const MapPeak& peak : peaks) {
    if (add_site(peak.position, kStartingB, 1, molecule_.sites.size())) {
      heights.push_back(peak.height);
    }
  }
  choice_.assign(molecule_, heights, false, kPeakError);
  for (int round = 0; round < kMaxRounds && !molecule_.sites.empty(); ++round) {
    reassign(round > 1);
    if (!add_peaks() && round > 1) break;
  }
  reassign(true);
}

void MoleculeBuilder::finish() {
  // Nine parameters to an atom need about this many reflections for each.
  constexpr size_t kReflectionsPerAtom = 25;
  const bool is_anisotropic =
      fit_.observed().rows.size() >= kReflectionsPerAtom * molecule_.sites.size();
  for (int round = 0; round < 3 && !molecule_.sites.empty(); ++round) {
    for (Molecule::Site& site : molecule_.sites) {
      if (site.is_partial) site.atom.anisotropy.reset();
      if (is_anisotropic && !site.is_partial && !site.atom.anisotropy) {
        site.atom.anisotropy = Mat3();
      }
    }
    renew_hydrogens();
    if (round == 2) break;
    reassign(true);
    if (add_peaks()) reassign(true);
  }
}

void MoleculeBuilder::polish(const MoleculeData& all) {
  fit_ = MoleculeFit(all, molecule_.crystal.group(), accelerator_);
  fit_.refine(molecule_, false, 4);
  for (int round = 0; round < 2; ++round) {
    fit_.fit_extinction_and_weights();
    fit_.refine(molecule_, false, 25);
  }
}

double MoleculeBuilder::r1() const {
  return molecule_.sites.empty() ? 1 : std::fmin(fit_.statistics(molecule_).r1, 1);
}

// Adds a site unless one of the `last` sites, or a mate, is too near.
bool MoleculeBuilder::add_site(const Vec3& position, double b_iso, double occupancy, size_t last) {
  for (const Molecule::Site& site : std::span(molecule_.sites).last(last)) {
    const Vec3 mate = molecule_.crystal.to_nearest_image(position, site.atom.position) * position;
    if ((mate - site.atom.position).length() < kNearestPeak) return false;
  }
  Molecule one{molecule_.crystal,
               {{{.position = position,
                  .element = choice_.lightest(),
                  .occupancy = occupancy,
                  .b_iso = b_iso}}}};
  one.settle_on_axes();
  molecule_.sites.push_back(one.sites.front());
  return true;
}

double MoleculeBuilder::median_b() const {
  return median_of(molecule_.sites, [](const Molecule::Site& site) { return site.atom.b_iso; });
}

// The r.m.s. atom over the lightest: errors in the heavy atoms' scattering fall on the light
// ones.
double MoleculeBuilder::heaviness() const {
  double sum = 0;
  for (const Molecule::Site& site : molecule_.sites) sum += square(site.atom.element);
  return std::min(std::sqrt(sum / static_cast<double>(molecule_.sites.size())) / choice_.lightest(),
                  2.5);
}

// The refined occupancies show each atom's scattering power, apart from its B.
void MoleculeBuilder::reassign(bool is_scaled) {
  if (molecule_.sites.empty()) return;
  fit_.refine(molecule_, true, 16);
  const double middle_b = median_b(), highest_b = std::max(8 * middle_b, 16.0),
               error = 0.04 + 0.4 * r1() * heaviness();
  std::erase_if(molecule_.sites,
                [&](const Molecule::Site& site) { return site.atom.b_iso > highest_b; });
  std::vector<double> powers;
  powers.reserve(molecule_.sites.size());
  for (const Molecule::Site& site : molecule_.sites) {
    constexpr double kWide = 3;
    // A very wide atom gathers in the density of its disordered neighbours.
    const double width = std::max(site.atom.b_iso / (kWide * (middle_b + 1)), 1.0);
    powers.push_back(site.atom.occupancy * site.order * choice_.power_of(site.atom.element) /
                     width);
  }
  choice_.assign(molecule_, std::move(powers), is_scaled, error);
  if (!molecule_.sites.empty()) fit_.refine(molecule_, false, 8);
}

// Adds the difference map's peaks that are over twice a hydrogen's, and no ripples of heavy
// atoms.
bool MoleculeBuilder::add_peaks() {
  constexpr double kLeastPart = 0.33, kLeastSigmas = 4.5, kRippleReach = 1.5;
  if (molecule_.sites.empty()) return false;
  const double b_iso = 1.5 * median_b(), whole = fit_.peak_height(choice_.lightest(), b_iso);
  const Grid3 map = fit_.difference_map();
  const CrystalAtoms around(molecule_.positions(), molecule_.crystal);
  const size_t before = molecule_.sites.size();
  const double level = std::max(kLeastPart * whole, kLeastSigmas * map.root_mean_square());
  for (const MapPeak& peak : unique_peaks(map, molecule_.crystal, level)) {
    const auto is_heavy = [&](uint32_t a) {
      return molecule_.sites[a].atom.element > 2 * kOxygen + 2;
    };
    if (around.nearest(peak.position, kNearestPeak, [](uint32_t) { return true; }) ||
        around.nearest(peak.position, kRippleReach, is_heavy) ||
        molecule_.sites.size() > 2 * before + 4) {
      continue;
    }
    add_site(peak.position, b_iso, std::min(peak.height / whole, 2.0),
             molecule_.sites.size() - before);
  }
  return molecule_.sites.size() > before;
}

void MoleculeBuilder::renew_hydrogens() {
  fit_.refine(molecule_, false);
  fit_.fit_extinction_and_weights();
  if (!has_hydrogen_) return;
  for (Molecule::Site& site : molecule_.sites) site.hydrogens.clear();
  fit_.refine(molecule_, false, 1);
  place_hydrogens(molecule_, fit_.difference_map(), fit_.peak_height(kHydrogen, 1.5 * median_b()),
                  probe_);
  fit_.refine(molecule_, false, 8);
}

}  // namespace harker
