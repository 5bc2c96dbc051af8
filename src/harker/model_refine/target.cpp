#include "harker/model_refine/target.h"

#include <set>

#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// The variance of E that even a perfect model is taken to leave.
constexpr double kMinModelVariance = 0.003;
// A reflection that is further from the model, in sigmas, has its variance raised to match.
constexpr double kOutlierSigmas = 5;

Observed with_rows(Observed observed, const std::vector<Amplitude>& more) {
  observed.rows.insert(observed.rows.end(), more.begin(), more.end());
  return observed;
}

bool scatter_alike(const Atom& a, const Atom& b) {
  const auto same = [](const Vec3& u, const Vec3& v) { return (u - v).length_squared() == 0; };
  const Mat3 change = a.anisotropy.value_or(Mat3()) - b.anisotropy.value_or(Mat3());
  return same(a.position, b.position) && a.b_iso == b.b_iso && a.occupancy == b.occupancy &&
         a.element == b.element && a.anisotropy.has_value() == b.anisotropy.has_value() &&
         change.dot(change) == 0;
}

}  // namespace

RefinementTarget::RefinementTarget(Observed observed, const TargetOptions& options)
    : observed_(std::move(observed)),
      options_(options),
      twin_(observed_),
      fitted_(with_rows(observed_, twin_.unmeasured())),
      vectors_(fitted_.vectors()),
      calculator_(observed_.crystal, vectors_, options.scattering),
      scale_(observed_),
      expected_(expected_intensities(observed_)),
      scales_(vectors_.size()),
      solvent_factors_(vectors_.size()),
      factors_(vectors_.size()),
      likelihoods_(vectors_.size()) {
  for (const Amplitude& a : twin_.unmeasured()) {
    expected_.push_back(expected_[a.row] * a.epsilon / observed_.rows[a.row].epsilon);
  }
  for (size_t i = 0; i < expected_.size(); ++i) {
    likelihoods_[i].normaliser = 1 / std::sqrt(expected_[i]);
  }
}

// A refinement cycle begins with the atoms that were just settled, and ends on its last trial.
const std::vector<Complex>& RefinementTarget::atom_factors(std::span<const Atom> atoms) {
  if (atom_factors_.empty() || !std::ranges::equal(atoms, calculated_atoms_, scatter_alike)) {
    atom_factors_ = calculator_.of(atoms);
    calculated_atoms_.assign(atoms.begin(), atoms.end());
  }
  return atom_factors_;
}

void RefinementTarget::find_dispersion(std::span<const Atom> atoms) {
  // |F''|^2 is left out while it is below this part of the mean intensity.
  constexpr double kMinAnomalousFraction = 1e-3;
  anomalous_intensities_.clear();
  if (options_.scattering.probe != Probe::x_ray || !(options_.wavelength > 0)) return;
  std::map<int, double> amounts;
  for (const Atom& atom : atoms) amounts[atom.element] += square(atom.occupancy);
  std::map<int, FormFactor> real, imaginary;
  double total = 0, anomalous = 0;
  for (const auto& [element, amount] : amounts) {
    total += amount * square(xray_form_factor(element).at(observed_.rows.back().s2));
    if (element <= kOxygen) continue;
    const Dispersion own = dispersion_of(element, options_.wavelength);
    (real[element] = xray_form_factor(element)).a.back() += own.real;
    imaginary[element].a.back() = own.imaginary;
    anomalous += amount * square(own.imaginary);
  }
  if (anomalous > kMinAnomalousFraction * total) {
    std::vector<Atom> heavy;
    std::ranges::copy_if(atoms, std::back_inserter(heavy),
                         [](const Atom& atom) { return atom.element > kOxygen; });
    calculator_.use(std::move(imaginary));
    for (const Complex& f : calculator_.of(heavy)) anomalous_intensities_.push_back(std::norm(f));
    atom_factors_.clear();
  }
  calculator_.use(std::move(real));
}

// The mask costs as much as several evaluations, and hardly changes with small shifts.
void RefinementTarget::update_mask(std::span<const Atom> atoms) {
  constexpr double kNotableShift = 0.1;  // angstroms, r.m.s.
  std::vector<Vec3> places;
  for (const Atom& atom : atoms) {
    if (!atom.is_hydrogen() && atom.occupancy > 0) places.push_back(atom.position);
  }
  double sum = places.size() == masked_.size() && !mask_.factors.empty() ? 0 : HUGE_VAL;
  for (size_t a = 0; a < std::min(places.size(), masked_.size()); ++a) {
    sum += (places[a] - masked_[a]).length_squared();
  }
  if (sum < square(kNotableShift) * static_cast<double>(places.size())) return;
  mask_ = solvent_factors(atoms, observed_.crystal, vectors_);
  masked_ = std::move(places);
}

void RefinementTarget::fit_scale() {
  const std::vector<Complex>&atoms = atom_factors_, &mask = mask_.factors;
  const size_t count = observed_.rows.size();
  scale_.fit(std::span(fitted_.rows).first(count), atoms, mask);
  parallel_each(factors_.size(), 4096, [&](size_t i) {
    scales_[i] = scale_.overall(fitted_.rows[i]);
    solvent_factors_[i] = scales_[i] * scale_.solvent(fitted_.rows[i]) * mask[i];
    factors_[i] = scales_[i] * atoms[i] + solvent_factors_[i];
  });
}

// The LLGI (Read and McCoy 2016), written as a Rice distribution with added variance: the amplitude
// is E_eff / D_obs, and the variance grows by 1 / D_obs^2 - 1.
void RefinementTarget::set_observation(size_t i, const Measured& intensity) {
  // Above this I/sigma the amplitude's error is Gaussian, and Wilson's prior adds nothing.
  constexpr double kStrongSigmas = 4, kMaxNoise = 0.99;
  const bool is_centric = fitted_.rows[i].is_centric;
  Likelihood& own = likelihoods_[i];
  const double value =
      intensity.value -
      (anomalous_intensities_.empty() ? 0 : square(scales_[i]) * anomalous_intensities_[i]);
  const bool is_amplitude = !options_.has_intensities && !twin_.is_active();
  if (is_amplitude || !(intensity.sigma > 0) || value > kStrongSigmas * intensity.sigma) {
    const double f = std::sqrt(std::max(value, 0.0));
    const double sigma = is_amplitude ? fitted_.rows[i].sigma : intensity.sigma / (2 * f);
    own.observed = f * own.normaliser;
    own.noise = sigma > 0 ? (is_centric ? 1 : 2) * square(sigma * own.normaliser) : 0;
    return;
  }
  const auto [e2, noise] =
      effective_intensity(posterior_amplitude({value, intensity.sigma}, expected_[i], is_centric),
                          expected_[i], is_centric);
  const bool is_informative = noise < kMaxNoise && e2 >= 0;
  const double signal = 1 - (is_informative ? noise : kMaxNoise);
  own.observed = std::sqrt((is_informative ? e2 : 1) / signal);
  own.noise = 1 / signal - 1;
}

void RefinementTarget::update_twin() {
  const size_t count = observed_.rows.size();
  std::vector<double> intensities(factors_.size());
  std::ranges::transform(factors_, intensities.begin(), [](Complex f) { return std::norm(f); });
  if (options_.allows_twin) twin_.fit(observed_.rows, intensities, expected_);
  if (!twin_.is_active()) {
    std::ranges::copy(observed_.rows, fitted_.rows.begin());
    for (Amplitude& a : std::span(fitted_.rows).subspan(count)) a.is_free = true;
    parallel_each(count, 2048, [&](size_t i) {
      const Amplitude& a = observed_.rows[i];
      set_observation(i, options_.has_intensities ? a.intensity : Measured{square(a.f), 0});
    });
    return;
  }
  std::vector<IntensityPrediction> predicted(factors_.size());
  for (size_t i = 0; i < predicted.size(); ++i) {
    const double model = square(likelihoods_[i].d) * intensities[i];
    const double rest = likelihoods_[i].variance * expected_[i];
    predicted[i] = {model + rest, (fitted_.rows[i].is_centric ? 2 : 1) * rest * (2 * model + rest)};
  }
  const std::vector<Measured> detwinned = twin_.detwinned(observed_.rows, predicted);
  parallel_each(predicted.size(), 2048, [&](size_t i) {
    Amplitude& a = fitted_.rows[i];
    a.is_free = std::ranges::any_of(twin_.mates_of(i), [&](uint32_t mate) {
      return mate < count && observed_.rows[mate].is_free;
    });
    set_observation(i, detwinned[i]);
    // The scale is fitted to the posterior amplitude.
    const auto [mean, variance] = predicted[i];
    const double gain = variance / (variance + square(detwinned[i].sigma));
    a.f = std::sqrt(std::max(std::lerp(mean, detwinned[i].value, gain), 0.05 * mean));
  });
}

Rice RefinementTarget::rice(size_t i, double amplitude) const {
  const Likelihood& own = likelihoods_[i];
  return {own.observed, own.d * own.normaliser * amplitude, own.total(),
          fitted_.rows[i].is_centric};
}

// Fits D and the variance in each shell by Fisher's scoring, and interpolates them in s^2.
void RefinementTarget::fit_errors() {
  const std::vector<size_t> starts = sigma_a_shells(observed_.rows.size());
  const size_t shells = starts.size() - 1;
  const int steps = shell_errors_.empty() ? 12 : 4;
  shell_errors_.resize(shells, {0.9, 0.3});
  std::vector<double> centres(shells);
  parallel_for(shells, [&](size_t n) {
    auto& [d, variance] = shell_errors_[n];
    centres[n] = observed_.rows[(starts[n] + starts[n + 1]) / 2].s2;
    for (int step = 0; step < steps; ++step) {
      double by_d = 0, by_variance = 0, d_information = 1, variance_information = 1;
      for (size_t i = starts[n]; i < starts[n + 1]; ++i) {
        if (fitted_.rows[i].is_free) continue;
        const Likelihood& own = likelihoods_[i];
        const double e = own.normaliser * std::sqrt(std::norm(factors_[i]));
        const double total = variance + own.noise + own.leniency;
        const Rice now(own.observed, d * e, total, fitted_.rows[i].is_centric);
        by_d += now.by_calculated * e;
        by_variance += now.by_variance;
        d_information += 2 * square(e) / total;
        variance_information += (1 - now.fom / 2) / square(total);
      }
      d = std::clamp(d + by_d / d_information, 0.02, 2.0);
      variance = std::clamp(variance + by_variance / variance_information, variance / 3, 2.0);
      variance = std::max(variance, kMinModelVariance);
    }
  });
  parallel_each(likelihoods_.size(), 4096, [&](size_t i) {
    const double s2 = fitted_.rows[i].s2;
    const auto above = static_cast<size_t>(std::ranges::upper_bound(centres, s2) - centres.begin());
    const size_t low = std::max<size_t>(above, 1) - 1, high = std::min(above, shells - 1);
    const double t = low == high ? 0 : (s2 - centres[low]) / (centres[high] - centres[low]);
    Likelihood& own = likelihoods_[i];
    own.d = std::lerp(shell_errors_[low].first, shell_errors_[high].first, t);
    own.variance = std::lerp(shell_errors_[low].second, shell_errors_[high].second, t);
    const double gap = own.observed - own.d * own.normaliser * std::sqrt(std::norm(factors_[i]));
    const double needed = (fitted_.rows[i].is_centric ? 1 : 2) * square(gap / kOutlierSigmas);
    own.leniency = std::max(needed - own.variance - own.noise, 0.0);
  });
}

void RefinementTarget::settle(std::span<const Atom> atoms) {
  find_dispersion(atoms);
  side_by_side({[&] { atom_factors(atoms); }, [&] { update_mask(atoms); }});
  // A twin that has just been found changes the amplitudes that the scale was fitted to.
  const int rounds = twin_.is_active() ? 1 : 3;
  for (int round = 0; round < rounds; ++round) {
    fit_scale();
    update_twin();
    fit_errors();
    if (!twin_.is_active()) break;
  }
}

double RefinementTarget::loss(std::span<const Atom> atoms, std::vector<AtomGradient>& gradients) {
  std::vector<Complex> terms = atom_factors(atoms);
  const double total = ordered_sum(terms.size(), 2048, 0.0, [&](double& sum, size_t i) {
    const Complex factor = scales_[i] * terms[i] + solvent_factors_[i];
    const double amplitude = std::sqrt(std::norm(factor));
    terms[i] = 0;
    if (fitted_.rows[i].is_free || amplitude == 0) return;
    const Rice now = rice(i, amplitude);
    const Likelihood& own = likelihoods_[i];
    sum -= now.gain;
    terms[i] = factor * (-now.by_calculated * own.d * own.normaliser * scales_[i] / amplitude);
  });
  gradients = calculator_.gradient(std::move(terms));
  return total;
}

std::vector<Curvature> RefinementTarget::curvatures(std::span<const Atom> atoms) const {
  return atom_curvatures(atoms, observed_, options_.scattering.probe, [&](size_t i) {
    const Likelihood& own = likelihoods_[i];
    return rice(i, std::sqrt(std::norm(factors_[i]))).fom *
           square(scales_[i] * own.d * own.normaliser) / own.total();
  });
}

Agreement RefinementTarget::agreement() const {
  const auto& rows = observed_.rows;
  std::vector<double> untwinned(factors_.size()), intensities(rows.size());
  for (size_t i = 0; i < untwinned.size(); ++i) {
    untwinned[i] = std::norm(factors_[i]);
    if (!anomalous_intensities_.empty()) {
      untwinned[i] += square(scales_[i]) * anomalous_intensities_[i];
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) intensities[i] = twin_.intensity(i, untwinned);
  Agreement result = Agreement::of(rows, intensities);
  std::array<Correlation, 2> correlations;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Likelihood& own = likelihoods_[i];
    correlations[rows[i].is_free ? 1 : 0].add(rows[i].f * own.normaliser,
                                              std::sqrt(intensities[i]) * own.normaliser);
    if (fitted_.rows[i].is_free) continue;
    result.llg += rice(i, std::sqrt(std::norm(factors_[i]))).gain -
                  Rice(own.observed, 0, 1 + own.noise + own.leniency, rows[i].is_centric).gain;
  }
  result.cc_work = correlations[0].value();
  result.cc_free = correlations[1].value();
  result.k_solvent = scale_.k_solvent();
  result.b_solvent = scale_.b_solvent();
  result.solvent_fraction = mask_.fraction;
  return result;
}

// mFo - DFc, shrunk by the part of its variance that is the measurement's.
Complex RefinementTarget::expected_difference(size_t i) const {
  const Likelihood& own = likelihoods_[i];
  const double amplitude = std::sqrt(std::norm(factors_[i]));
  if (amplitude == 0) return 0;
  const double gap = rice(i, amplitude).fom * own.observed / own.normaliser - own.d * amplitude;
  return factors_[i] * (gap * own.variance / (own.total() * amplitude));
}

MapCoefficients RefinementTarget::map_coefficients(Reflections used) const {
  const size_t count = observed_.rows.size();
  MapCoefficients terms{
      .calculated = {factors_.begin(), factors_.begin() + std::ssize(observed_.rows)}};
  for (auto* list : {&terms.best, &terms.difference, &terms.model}) list->resize(count);
  terms.merits.resize(count);
  parallel_each(count, 4096, [&](size_t i) {
    const bool is_used = used == Reflections::all || !fitted_.rows[i].is_free;
    terms.model[i] = likelihoods_[i].d * factors_[i];
    terms.difference[i] = is_used ? expected_difference(i) : 0;
    terms.best[i] = terms.model[i] + terms.difference[i] * (fitted_.rows[i].is_centric ? 1.0 : 2.0);
    terms.merits[i] = rice(i, std::sqrt(std::norm(factors_[i]))).fom;
  });
  if (used == Reflections::all) terms.anomalous = anomalous_terms(observed_.rows, terms);
  return terms;
}

bool match_intensities(Observed& observed, const MergedData& data) {
  // F^2 / I is constant to a few percent above this I/sigma, unless F was sharpened or is of
  // another data set.
  constexpr double kStrongSigmas = 5, kMaxSpread = 1.2;
  std::vector<double> ratios;
  for (const Amplitude& a : observed.rows) {
    const auto [value, sigma] = data.reflections[a.row].intensity;
    if (!a.is_free && sigma > 0 && value > kStrongSigmas * sigma) {
      ratios.push_back(square(a.f) / value);
    }
  }
  const bool agree = quantile(ratios, 0.9) < kMaxSpread * quantile(ratios, 0.1);
  const double scale = median(std::move(ratios));
  for (Amplitude& a : observed.rows) {
    const auto [value, sigma] = data.reflections[a.row].intensity;
    a.intensity = agree && sigma > 0 && std::isfinite(value)
                      ? Measured{value * scale, sigma * scale}
                      : Measured{square(a.f), 2 * a.f * a.sigma + square(a.sigma)};
  }
  return agree;
}

}  // namespace harker
