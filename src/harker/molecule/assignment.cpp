#include "harker/molecule/assignment.h"

#include "harker/model/bricks.h"

namespace harker {
namespace {

// Of the lightest element's power: the least that is kept as an atom, and that is a whole one.
constexpr double kFaintest = 0.25, kWhole = 0.68;
constexpr int kFluorine = 9, kNeon = 10;

// Minus the logarithm of about how common an element's atoms are, where it occurs at all.
double rarity_of(int element) {
  if (element == kCarbon) return 0.4;
  return element <= kNeon ? 1.9 : 3;
}

// The cost, as minus a log-likelihood, of an element for an atom with these neighbours.
double bonding_cost(int element, const Molecule& molecule,
                    std::span<const CrystalAtoms::Image> near) {
  constexpr double kOverValence = 5, kLengthSigma = 0.05;
  if (is_metal(element)) {
    constexpr double kShortestToMetal = 1.52;  // angstroms
    return 2 * kOverValence *
           static_cast<double>(std::ranges::count_if(near, [&](const CrystalAtoms::Image& image) {
             return image.distance < kShortestToMetal && !molecule.sites[image.atom].is_partial;
           }));
  }
  double cost = 0;
  int bonds = 0;
  for (const CrystalAtoms::Image& image : near) {
    const Molecule::Site& other = molecule.sites[image.atom];
    if (is_metal(other.atom.element) || other.is_partial) continue;
    ++bonds;
    // A single bond is about the sum of the covalent radii, and a triple bond 0.33 A less.
    const double single = covalent_radius(element) + covalent_radius(other.atom.element);
    const bool is_halide = element == kFluorine || other.atom.element == kFluorine;
    const double excess = std::max(
        {image.distance - single - 0.08, single - (is_halide ? 0.12 : 0.33) - image.distance, 0.0});
    cost += std::min(square(excess / kLengthSigma) / 2, 4.0);
    // Bonds between N, O and F are rare beside those to carbon.
    const auto is_hetero = [](int e) { return e > kCarbon && e <= kFluorine; };
    cost += is_hetero(element) && is_hetero(other.atom.element) ? 1.5 : 0;
  }
  static const std::map<int, int> kValences{
      {kCarbon, 4}, {kNitrogen, 3}, {kOxygen, 2}, {kFluorine, 1}};
  const int valence = kValences.contains(element) ? kValences.at(element) : 6;
  // Ammonium has a fourth bond.
  const double each = element == kNitrogen && bonds == 4 ? 1 : kOverValence;
  return cost + each * std::max(bonds - valence, 0) + (element == kCarbon && near.empty() ? 3 : 0);
}

}  // namespace

// An atom of the wrong element makes up for it by its occupancy and B, which act as the intercept
// and the slope of a line through ln f against s^2. So the power is that intercept.
ElementChoice::ElementChoice(std::span<const int> elements, Probe probe, const Observed& observed)
    : elements_(elements.begin(), elements.end()) {
  std::erase(elements_, kHydrogen);
  std::ranges::sort(elements_);
  for (const int element : elements_) {
    const FormFactor form = form_factor(element, probe);
    double count = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (const size_t i : spread_indices(observed.rows.size(), 1000)) {
      const Amplitude& a = observed.rows[i];
      const double weight =
          1e-6 + 1 / (1 + square(10 * a.intensity.sigma / std::max(a.intensity.value, 1e-20)));
      const double log_f = std::log(form.at(a.s2));
      count += weight;
      x += weight * a.s2;
      y += weight * log_f;
      xx += weight * square(a.s2);
      xy += weight * a.s2 * log_f;
    }
    powers_[element] = std::exp((y * xx - x * xy) / (count * xx - square(x)));
  }
}

double ElementChoice::cost_of(int element, double power, double error) const {
  return square(std::log(power / power_of(element)) / error) / 2 + rarity_of(element);
}

// The scale at which the powers are most like those of the elements, and each heavy element is
// there.
double ElementChoice::best_scale(const Molecule& molecule, std::span<const double> powers,
                                 bool is_scaled, double error) const {
  constexpr double kMaxCost = 5, kAbsentCost = 6;
  const double top = std::ranges::max(powers), heaviest = power_of(elements_.back());
  const double highest = is_scaled ? 1.35 : 1.6 * heaviest / top;
  const double lowest = is_scaled ? 0.75 : 0.6 * power_of(lightest()) / top;
  std::pair<double, double> best{HUGE_VAL, 1};
  for (int step = 0; lowest * std::exp(0.01 * step) < highest; ++step) {
    const double scale = lowest * std::exp(0.01 * step);
    std::vector<double> nearest(elements_.size(), kAbsentCost);
    double cost = 0;
    for (const double power : powers) {
      double own = kMaxCost;
      for (size_t e = 0; e < elements_.size(); ++e) {
        const double one = cost_of(elements_[e], scale * power, error);
        own = std::min(own, one);
        nearest[e] = std::min(nearest[e], one - rarity_of(elements_[e]));
      }
      cost +=
          own +
          (scale * power > heaviest ? square(std::log(scale * power / heaviest) / error) / 4 : 0);
    }
    cost += std::accumulate(nearest.begin(), nearest.end(), 0.0) *
            (molecule.sites.size() > 20 ? 1 : 0.7);
    best = std::min(best, {cost, scale});
  }
  return best.second;
}

void ElementChoice::assign(Molecule& molecule, std::vector<double> powers, bool is_scaled,
                           double error) const {
  if (powers.empty()) return;
  const double scale = best_scale(molecule, powers, is_scaled, std::max(error, 0.08));
  const double least = power_of(lightest());
  std::vector<Molecule::Site> kept;
  for (size_t n = 0; n < molecule.sites.size(); ++n) {
    const double power = scale * powers[n];
    if (power < kFaintest * least) continue;
    powers[kept.size()] = power;
    Molecule::Site& site = kept.emplace_back(molecule.sites[n]);
    site.is_partial = power < kWhole * least;
    site.atom.element =
        std::ranges::min(elements_, {}, [&](int e) { return cost_of(e, power, error); });
  }
  molecule.sites = std::move(kept);
  // Each atom in turn takes the best element for its neighbours as they stand.
  for (int round = 0; round < 2; ++round) {
    const auto bonds = molecule.bonds();
    for (size_t n = 0; n < molecule.sites.size(); ++n) {
      Molecule::Site& site = molecule.sites[n];
      if (site.is_partial) continue;
      site.atom.element = std::ranges::min(elements_, {}, [&](int e) {
        // Past this cost a power is no measurement, and chemistry may overrule it.
        constexpr double kKnee = 8;
        return kKnee * std::log1p(cost_of(e, powers[n], error) / kKnee) * 1.3 +
               bonding_cost(e, molecule, bonds[n]);
      });
    }
  }
  for (size_t n = 0; n < molecule.sites.size(); ++n) {
    Molecule::Site& site = molecule.sites[n];
    site.atom.occupancy =
        (site.is_partial ? powers[n] / power_of(site.atom.element) : 1) / site.order;
  }
}

}  // namespace harker
