#include "harker/phasing/sad_likelihood.h"

#include "harker/core/minimise.h"
#include "harker/model/anisotropy.h"
#include "harker/model/crystal_atoms.h"

namespace harker {
namespace {

// A site's parameters: its position, and the logarithms of B and of its occupancy.
constexpr size_t kPerSadSite = 5;
// The sigma that holds ln B near the sites' median, since weak data cannot tell it from occupancy.
constexpr double kLogBSigma = 0.4;
// Sites are calculated as atoms of this many electrons, which lifts their density over the cut-off.
constexpr double kPointElectrons = 10;

}  // namespace

SadLikelihood::SadLikelihood(Observed observed, std::vector<double> sigmas,
                             const AnomalousScatterer& scatterer, Accelerator* accelerator)
    : observed_(std::move(observed)),
      scatterer_(scatterer),
      calculator_(observed_.crystal, observed_.vectors(), {Probe::x_ray, accelerator}),
      base_variances_(std::move(sigmas)),
      expected_(expected_intensities(observed_)),
      geometric_(observed_.rows.size()) {
  FormFactor point;
  point.a.back() = kPointElectrons;
  calculator_.use({{scatterer.element, point}});
  const auto& rows = observed_.rows;
  const FormFactor form = xray_form_factor(scatterer.element);
  // Each variance is the measurement's plus a part for the missing sites, which goes as the
  // shell's.
  const std::vector<double> typical = smoothed_means(
      rows, [&](size_t i) { return base_variances_[i] > 0 ? square(base_variances_[i]) : 0; });
  for (size_t i = 0; i < rows.size(); ++i) {
    base_variances_[i] = base_variances_[i] > 0 ? square(base_variances_[i]) + typical[i] * 0.2 : 0;
    real_.push_back(std::max(form.at(rows[i].s2) + scatterer.dispersion.real, 0.0));
    centric_.push_back(centric_phase(observed_.crystal, rows[i].s));
  }
  variances_ = base_variances_;
  fit_variances();
  null_variances_ = variances_;
}

// With G the sites' geometric factor, F+ - F- = 2 f'' Im(conj(G) exp(i phi)).
PhaseProbability SadLikelihood::probability(size_t i, const Complex& geometric) const {
  const Amplitude& a = observed_.rows[i];
  PhaseProbability p{geometric * ((a.is_centric ? 1 : 2) * a.f * real_[i] / expected_[i]), 0,
                     centric_[i]};
  if (variances_[i] == 0) return p;
  const Complex pull = geometric * Complex(0, 2 * scatterer_.dispersion.imaginary);
  p.once += pull * (a.bijvoet_difference / variances_[i]);
  p.twice = pull * pull / (-4 * variances_[i]);
  return p;
}

SadLikelihood::Term SadLikelihood::term(size_t i, const Complex& geometric) const {
  const Amplitude& a = observed_.rows[i];
  const auto [log_mean, first, second] = probability(i, geometric).moments();
  // The normal scattering keeps Wilson's total variance, so that a wrong site costs what a right
  // one gains.
  const double weight = (a.is_centric ? 0.5 : 1) / expected_[i], real = real_[i];
  const double excess = square(a.f) / expected_[i];
  Term own{log_mean - weight * square(real) * std::norm(geometric) * excess,
           (first * a.f - geometric * (real * excess)) * (2 * weight * real)};
  if (variances_[i] == 0) return own;
  const Complex factor(0, 2 * scatterer_.dispersion.imaginary), pull = geometric * factor;
  const double difference = a.bijvoet_difference;
  own.gain -= std::norm(pull) / (4 * variances_[i]);
  own.slope += std::conj(factor) * (first * difference - (pull + std::conj(pull) * second) / 2.0) /
               variances_[i];
  own.residual2 = square(difference) - 2 * difference * (std::conj(pull) * first).real() +
                  (std::norm(pull) + (std::conj(pull * pull) * second).real()) / 2;
  return own;
}

// One step of expectation maximisation for each shell's factor. No outlier counts beyond 4 sigmas.
void SadLikelihood::fit_variances() {
  const std::vector<size_t> starts = sigma_a_shells(observed_.rows.size());
  parallel_for(starts.size() - 1, [&](size_t n) {
    std::vector<double> ratios;
    for (size_t i = starts[n]; i < starts[n + 1]; ++i) {
      if (variances_[i] > 0) {
        ratios.push_back(term(i, geometric_[i]).residual2 / base_variances_[i]);
      }
    }
    if (ratios.empty()) return;
    const double limit = 16 * mean_of(ratios);
    for (double& ratio : ratios) ratio = std::min(ratio, limit);
    const double factor = std::max(mean_of(ratios), 1e-3);
    for (size_t i = starts[n]; i < starts[n + 1]; ++i) {
      if (variances_[i] == 0) continue;
      const double gap = std::abs(observed_.rows[i].bijvoet_difference) -
                         2 * scatterer_.dispersion.imaginary * std::abs(geometric_[i]);
      variances_[i] = std::max(factor * base_variances_[i], square(std::max(gap, 0.0)) / 16);
    }
  });
}

std::vector<Curvature> SadLikelihood::curvatures(std::span<const Atom> sites) const {
  const FormFactor form = xray_form_factor(scatterer_.element);
  // The phase takes up about half of each difference's information.
  return atom_curvatures(sites, observed_, Probe::x_ray, [&](size_t i) {
    return variances_[i] == 0
               ? 0
               : square(scatterer_.dispersion.imaginary / form.at(observed_.rows[i].s2)) /
                     variances_[i];
  });
}

void SadLikelihood::minimise_sites(std::vector<Atom>& sites) {
  const std::vector<Curvature> bends = curvatures(sites);
  const double log_b = std::log(median_of(sites, [](const Atom& site) { return site.b_iso; }));
  std::vector<double> x;
  for (const Atom& site : sites) {
    x.insert(x.end(), {site.position.x, site.position.y, site.position.z, std::log(site.b_iso),
                       std::log(site.occupancy)});
  }
  const std::vector<Atom> start = sites;
  const auto place = [&](std::span<const double> at) {
    for (size_t n = 0; n < sites.size(); ++n) {
      const auto own = at.subspan(kPerSadSite * n);
      sites[n].position = {own[0], own[1], own[2]};
      sites[n].b_iso = std::exp(std::clamp(own[3], 0.0, 6.0));
      sites[n].occupancy = std::exp(std::clamp(own[4], -8.0, 3.0));
    }
    geometric_ = calculator_.of(sites);
    for (Complex& factor : geometric_) factor /= kPointElectrons;
  };
  const auto evaluate = [&](std::span<const double> at, std::span<double> gradient) {
    place(at);
    std::vector<Complex> slopes(geometric_.size());
    double loss = ordered_sum(slopes.size(), 1024, 0.0, [&](double& sum, size_t i) {
      const Term own = term(i, geometric_[i]);
      sum -= own.gain;
      slopes[i] = own.slope / -kPointElectrons;
    });
    const std::vector<AtomGradient> by_site = calculator_.gradient(std::move(slopes));
    for (size_t n = 0; n < sites.size(); ++n) {
      const auto own = gradient.subspan(kPerSadSite * n);
      const double z = (at[kPerSadSite * n + 3] - log_b) / kLogBSigma;
      for (int i = 0; i < 3; ++i) own[i] = by_site[n].position[i];
      own[3] = by_site[n].b_iso * sites[n].b_iso + z / kLogBSigma;
      own[4] = by_site[n].log_occupancy;
      loss += square(z) / 2;
    }
    return loss;
  };
  const auto precondition = [&](std::span<double> gradient) {
    for (size_t n = 0; n < sites.size(); ++n) {
      const auto own = gradient.subspan(kPerSadSite * n);
      for (int i = 0; i < 3; ++i) own[i] /= bends[n].position + 4;
      const double b = start[n].b_iso, by_b = bends[n].b_iso * square(b) + 1 / square(kLogBSigma);
      const double by_occupancy = bends[n].log_occupancy + 4, both = bends[n].b_and_occupancy * b;
      const double determinant = by_b * by_occupancy - square(both);
      std::tie(own[3], own[4]) = std::pair((by_occupancy * own[3] - both * own[4]) / determinant,
                                           (by_b * own[4] - both * own[3]) / determinant);
    }
  };
  minimise({evaluate, precondition, 8, 1}, x);
  place(x);
}

double SadLikelihood::refine(std::vector<Atom>& sites, int rounds) {
  if (sites.empty()) return 0;
  for (int round = 0; round < rounds; ++round) {
    minimise_sites(sites);
    for (int step = 0; step < 3; ++step) fit_variances();
  }
  return ordered_sum(geometric_.size(), 1024, 0.0, [&](double& sum, size_t i) {
    sum += term(i, geometric_[i]).gain;
    if (variances_[i] == 0) return;
    sum += square(observed_.rows[i].bijvoet_difference) *
               (1 / null_variances_[i] - 1 / variances_[i]) / 2 +
           std::log(null_variances_[i] / variances_[i]) / 2;
  });
}

bool SadLikelihood::add_peaks(std::vector<Atom>& sites) const {
  constexpr double kLevel = 5.5;  // sigmas of the map
  // In angstroms. A second sulphur is looked for close by, since a disulphide may be one peak.
  const double apart = scatterer_.element == kSulphur ? 1.2 : 2.2;
  const double b_iso = median_of(sites, [](const Atom& site) { return site.b_iso; });
  const double occupancy = median_of(sites, [](const Atom& site) { return site.occupancy; });
  std::vector<Complex> slopes(geometric_.size());
  parallel_each(slopes.size(), 1024, [&](size_t i) {
    if (variances_[i] > 0) {
      slopes[i] = term(i, geometric_[i]).slope * std::exp(-b_iso * observed_.rows[i].s2 / 4);
    }
  });
  const Grid3 map = MapMaker(observed_)(std::move(slopes));
  const CrystalAtoms around(Model{sites}.positions(), observed_.crystal);
  const size_t before = sites.size();
  for (const MapPeak& peak :
       unique_peaks(map, observed_.crystal, kLevel * map.root_mean_square())) {
    if (sites.size() > 2 * before + 4 ||
        around.nearest(peak.position, apart, [](uint32_t) { return true; })) {
      continue;
    }
    sites.push_back({.position = peak.position,
                     .element = scatterer_.element,
                     .occupancy = occupancy / 2,
                     .b_iso = b_iso,
                     .anisotropy = sites.front().anisotropy});
  }
  return sites.size() > before;
}

double SadLikelihood::complete(std::vector<Atom>& sites) {
  constexpr int kMaxRounds = 5;
  // A site stays while its occupancy is this many of its standard errors.
  constexpr double kLeastSigmas = 4;
  double llg = refine(sites, 2);
  for (int round = 0; round < kMaxRounds && !sites.empty(); ++round) {
    const std::vector<Curvature> bends = curvatures(sites);
    const size_t before = sites.size();
    sites = Model{
        sites,
        {{}}}.only([&](size_t n) {
               return bends[n].log_occupancy > square(kLeastSigmas);
             }).atoms;
    if (sites.empty()) return 0;
    const bool has_fewer = sites.size() < before;
    if (has_fewer) llg = refine(sites, 1);
    if (round + 1 == kMaxRounds || !add_peaks(sites)) break;
    llg = refine(sites, 2);
  }
  return llg;
}

std::vector<PhaseProbability> SadLikelihood::phases() const {
  std::vector<PhaseProbability> all(geometric_.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = probability(i, geometric_[i]);
  return all;
}

}  // namespace harker
