#include "harker/phasing/sad.h"

#include <fmt/core.h>

#include "harker/dual_space/inversion.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

constexpr int kSeleniumElement = 34;
// In angstroms. Finer data add little to the sites' phases, or to density modification, but time.
constexpr double kFinestSad = 1.8, kFinestModification = 1.7;
// The hands are compared at this resolution, in angstroms.
constexpr double kHandResolution = 2.1;
// A substructure with this Z score is worth phasing from, though it may be a chance fit.
constexpr double kPromisingZ = 5;

AnomalousScatterer scatterer_at(int element, double wavelength, std::vector<std::string>& notes) {
  // Only the ratio of f'' to f0 + f' matters, and little, since the occupancies are refined.
  if (wavelength <= 0.2 || wavelength >= 6) {
    wavelength = element == kSeleniumElement ? 0.979 : 1.54;
    notes.push_back(
        fmt::format("The wavelength is not known, so f' and f'' are those at {} A (--wavelength).",
                    wavelength));
  }
  // A wavelength at an edge is meant to be at its peak, wherever the tables have the edge; and the
  // tables' f' diverges there, where a real one is broadened.
  constexpr double kEdgeWidth = 0.004, kLowestReal = -9;
  const Dispersion own = dispersion_of(element, wavelength),
                   above = dispersion_of(element, wavelength * (1 - kEdgeWidth));
  const bool is_at_edge = above.imaginary > 1.2 * own.imaginary;
  return {element,
          {element < 50 ? std::max(own.real, kLowestReal) : own.real,
           std::max(is_at_edge ? above.imaginary : own.imaginary, 0.01)}};
}

// About one residue in 40 is methionine, one in 15 has a sulphur in a protein that has enough for
// phasing, and a soaked or bound metal is rarer.
size_t expected_sites(const SadRequest& request) {
  const size_t each =
      request.element == kSulphur ? 16 : (request.element == kSeleniumElement ? 40 : 80);
  return std::clamp<size_t>(request.sites.value_or(request.residues / each), 2, 100) + 1;
}

// Each group once for both hands, those with the most absences first: a file without absent
// reflections has had them removed, or was not measured along its axes.
std::vector<SpaceGroup> groups_to_search(std::vector<SpaceGroup> groups, const Observed& observed) {
  const std::vector<Miller> all =
      SpaceGroup().unique_reflections(observed.crystal.cell(), 0, 1 / square(6.0));
  std::ranges::stable_sort(groups, std::greater(), [&](const SpaceGroup& group) {
    return std::ranges::count_if(all, [&](const Miller& hkl) { return group.is_absent(hkl); });
  });
  std::vector<SpaceGroup> distinct;
  for (const SpaceGroup& group : groups) {
    if (std::ranges::count(distinct, group.enantiomorph()) == 0) distinct.push_back(group);
  }
  return distinct;
}

struct Differences {
  Observed observed;
  std::vector<double> sigmas;
  double wilson_b = 0;
};

// One wrong mate, as from an overload, would outweigh hundreds of true differences.
void drop_outliers(Differences& all) {
  constexpr size_t kShell = 400;
  constexpr double kLimit = 3.8;
  auto& rows = all.observed.rows;
  for (size_t first = 0; first < rows.size(); first += kShell) {
    const size_t end = std::min(first + kShell, rows.size());
    std::vector<double> sizes;
    for (size_t i = end - std::min(end, kShell); i < end; ++i) {
      if (all.sigmas[i] > 0) sizes.push_back(std::abs(rows[i].bijvoet_difference));
    }
    const double typical = sizes.empty() ? 0 : kSigmaPerMad * median(std::move(sizes));
    for (size_t i = first; i < end; ++i) {
      if (std::abs(rows[i].bijvoet_difference) > kLimit * std::max(typical, all.sigmas[i])) {
        rows[i].bijvoet_difference = all.sigmas[i] = 0;
      }
    }
  }
}

// Puts the amplitudes on the absolute scale by Wilson's plot, and gives the differences' sigmas.
Differences differences_of(const MergedData& data, const SpaceGroup& group,
                           const SadRequest& request) {
  // An average residue scatters like this many carbons.
  constexpr double kCarbonsPerResidue = 10, kUsualB = 30;
  Differences all{Observed::of(data, request.range).in_group(group).to(kFinestModification)};
  auto& rows = all.observed.rows;
  for (Amplitude& a : rows) a.is_free = false;
  const UnitCell& crystal = all.observed.crystal;
  const std::vector<double> means =
      smoothed_means(rows, [&](size_t i) { return square(rows[i].f); });
  const auto log_ratio = [&](size_t i) {
    return std::log(means[i] / rows[i].epsilon / square(xray_form_factor(kCarbon).at(rows[i].s2)));
  };
  const size_t inner = rows.size() / 3, outer = 9 * rows.size() / 10;
  const double slope =
      -2 * (log_ratio(outer) - log_ratio(inner)) / (rows[outer].s2 - rows[inner].s2);
  all.wilson_b = std::isfinite(slope) ? std::clamp(slope, 8.0, 120.0) : kUsualB;
  const double atoms = kCarbonsPerResidue *
                       static_cast<double>(request.residues * crystal.operations().size()) *
                       square(crystal.centring());
  const double scale =
      std::sqrt(atoms / std::exp(log_ratio(inner) + all.wilson_b * rows[inner].s2 / 2));
  for (Amplitude& a : rows) {
    const MergedReflection& r = data.reflections[a.row];
    const double sigma = std::hypot(r.amplitude_plus.sigma, r.amplitude_minus.sigma);
    all.sigmas.push_back(std::isfinite(a.bijvoet_difference) && sigma > 0 ? sigma * scale : 0);
    a.f *= scale;
    a.bijvoet_difference = all.sigmas.back() > 0 ? a.bijvoet_difference * scale : 0;
  }
  drop_outliers(all);
  return all;
}

struct Hand {
  Observed observed;
  std::vector<Atom> sites;
  std::vector<PhaseProbability> sad_phases;
  double llg = 0;
};

// The sites' phases, and none beyond their resolution.
Hand phased_hand(const Differences& data, const UnitCell& crystal, std::vector<Atom> sites,
                 const AnomalousScatterer& scatterer, Accelerator* accelerator, bool is_complete) {
  Hand hand{{crystal, data.observed.rows}, std::move(sites)};
  const Observed inner = hand.observed.to(kFinestSad);
  // The sites share the crystal's anisotropy.
  const Mat3 anisotropy = fit_wilson(hand.observed).tensor;
  for (Atom& site : hand.sites) site.anisotropy = anisotropy;
  SadLikelihood likelihood(inner,
                           {data.sigmas.begin(), data.sigmas.begin() + std::ssize(inner.rows)},
                           scatterer, accelerator);
  hand.llg = is_complete ? likelihood.refine(hand.sites, 2) : likelihood.complete(hand.sites);
  hand.sad_phases = likelihood.phases();
  for (const Amplitude& a : std::span(hand.observed.rows).subspan(inner.rows.size())) {
    hand.sad_phases.push_back({0, 0, centric_phase(crystal, a.s)});
  }
  return hand;
}

double mean_fom(std::span<const PhaseProbability> phases) {
  double sum = 0;
  for (const PhaseProbability& p : phases) sum += std::abs(p.moments().first);
  return sum / static_cast<double>(phases.size());
}

// The sites as a model, each at the mate that is nearest the strongest.
Model sites_model(std::vector<Atom> sites, const UnitCell& crystal) {
  std::ranges::stable_sort(sites, std::greater(), &Atom::occupancy);
  Model model{{}, {}, crystal.cell(), crystal.group()};
  for (Atom& site : sites) {
    site.position = crystal.to_nearest_image(site.position, sites.front().position) * site.position;
    site.anisotropy.reset();
    site.name = element_symbol(site.element);
    std::ranges::transform(site.name, site.name.begin(), [](char c) { return std::toupper(c); });
    model.add_residue("A", site.name, Residue::Kind::ligand, std::array{site});
  }
  return model;
}

}  // namespace

double bijvoet_completeness(const MergedData& data) {
  const auto pairs = std::ranges::count_if(data.reflections, [&](const MergedReflection& r) {
    return r.amplitude_plus.sigma > 0 && r.amplitude_minus.sigma > 0 &&
           r.amplitude_plus.value != r.amplitude_minus.value;
  });
  return static_cast<double>(pairs) /
         static_cast<double>(std::max<size_t>(data.reflections.size(), 1));
}

// A residue has 110 daltons, of 1.23 A^3 each (Matthews 1968, J. Mol. Biol. 33, 491).
double solvent_fraction_for(size_t residues, const UnitCell& crystal) {
  return 1 - 110 * 1.23 * static_cast<double>(residues) / crystal.asymmetric_volume();
}

SadResult phase_by_sad(const MergedData& data, const SadRequest& request) {
  // Weak phases take long to improve, and to show their hand.
  constexpr int kTrialCycles = 20, kCycles = 30, kCyclesIfWeak = 60;
  constexpr double kWeakFom = 0.3;
  // The right hand's LLG must be this many times the other's, and its phases this good.
  constexpr double kClearHand = 1.25, kLeastLlg = 100, kUsableFom = 0.3;
  SadResult result;
  SadSummary& summary = result.summary;
  summary.scatterer = scatterer_at(request.element, data.wavelength, summary.notes);
  Differences differences = differences_of(data, data.group, request);
  summary.search = find_substructure(differences.observed, differences.sigmas,
                                     groups_to_search(request.groups, differences.observed),
                                     expected_sites(request), request.progress);
  if (summary.search.z_score() < kPromisingZ) return result;

  differences = differences_of(data, summary.search.group, request);
  const UnitCell crystal = differences.observed.crystal;
  std::vector<Atom> sites;
  for (const MapPeak& peak : summary.search.sites) {
    // Peaks under a quarter of the highest are mostly noise, and completion finds any that are not.
    const double height = peak.height / summary.search.sites.front().height;
    if (height < 0.25) break;
    sites.push_back({.position = peak.position,
                     .element = request.element,
                     .occupancy = height,
                     .b_iso = differences.wilson_b});
  }
  std::array<Hand, 2> hands;
  hands[0] = phased_hand(differences, crystal, std::move(sites), summary.scatterer,
                         request.accelerator, false);
  if (hands[0].sites.empty()) return result;
  const Inversion inversion = inversion_of(crystal);
  hands[1] = phased_hand(differences, inversion.crystal,
                         Model{hands[0].sites}.moved(inversion.motion).atoms, summary.scatterer,
                         request.accelerator, true);

  summary.solvent_fraction = std::clamp(solvent_fraction_for(request.residues, crystal), 0.2, 0.85);
  for (size_t n = 0; n < hands.size(); ++n) {
    const Observed inner = hands[n].observed.to(kHandResolution);
    summary.hands[n] =
        modify_density(inner, std::span(hands[n].sad_phases).first(inner.rows.size()),
                       hands[n].sites, summary.solvent_fraction, kTrialCycles)
            .llg;
  }
  Hand& best = hands[summary.hands[1] > summary.hands[0] ? 1 : 0];
  std::ranges::sort(summary.hands, std::greater());
  const bool has_hand = summary.hands[0] > kClearHand * std::max(summary.hands[1], kLeastLlg);
  const bool is_clear = summary.search.z_score() >= kClearSubstructureZ;
  // The sites rest on the differences' sizes alone. If their signs are wrong, no map comes of them.
  if (summary.hands[0] < kLeastLlg || (!has_hand && !is_clear)) return result;
  summary.sad_fom =
      mean_fom(std::span(best.sad_phases).first(best.observed.to(kFinestSad).rows.size()));
  result.modified =
      modify_density(best.observed, best.sad_phases, best.sites, summary.solvent_fraction,
                     summary.sad_fom < kWeakFom ? kCyclesIfWeak : kCycles);
  summary.sites = sites_model(best.sites, best.observed.crystal);
  summary.llg = best.llg;
  summary.d_min = best.observed.d_min();
  summary.fom = result.modified.mean_fom;
  summary.verdict = has_hand && is_clear && summary.fom > kUsableFom ? SolutionVerdict::solved
                                                                     : SolutionVerdict::doubtful;
  // The map goes back onto the scale of the data.
  result.observed = std::move(best.observed);
  for (size_t i = 0; i < result.observed.rows.size(); ++i) {
    Amplitude& a = result.observed.rows[i];
    const double f = data.reflections[a.row].amplitude.value;
    result.modified.map[i] *= a.f > 0 ? f / a.f : 0;
    a.f = f;
  }
  result.sad_phases = std::move(best.sad_phases);
  return result;
}

}  // namespace harker
