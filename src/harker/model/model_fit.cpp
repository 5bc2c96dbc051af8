#include "harker/model/model_fit.h"

#include "harker/model/solvent.h"

namespace harker {

ModelFit::ModelFit(Observed observed, const Scattering& scattering, Solvent solvent)
    : observed_(std::move(observed)),
      vectors_(observed_.vectors()),
      probe_(scattering.probe),
      solvent_(solvent),
      calculator_(observed_.crystal, vectors_, scattering),
      scale_(observed_),
      scales_(vectors_.size()),
      solvent_factors_(vectors_.size()) {}

void ModelFit::settle(std::span<const Atom> atoms) {
  const auto& rows = observed_.rows;
  SolventFactors mask;
  side_by_side({[&] { factors_ = calculator_.of(atoms); },
                [&] {
                  if (solvent_ != Solvent::flat) return;
                  mask = solvent_factors(atoms, observed_.crystal, vectors_);
                  solvent_fraction_ = mask.fraction;
                }});
  scale_.fit(rows, factors_, mask.factors);
  std::vector<double> amplitudes(rows.size()), anisotropy(rows.size());
  parallel_each(rows.size(), 512, [&](size_t i) {
    scales_[i] = scale_.overall(rows[i]);
    if (!mask.factors.empty()) {
      solvent_factors_[i] = scales_[i] * scale_.solvent(rows[i]) * mask.factors[i];
    }
    factors_[i] = scales_[i] * factors_[i] + solvent_factors_[i];
    amplitudes[i] = std::sqrt(std::norm(factors_[i]));
    anisotropy[i] = scale_.anisotropic(rows[i]);
  });
  weights_ = likelihood_weights(rows, amplitudes, anisotropy);
}

double ModelFit::loss(std::span<const Atom> atoms, std::vector<AtomGradient>& gradients) {
  std::vector<Complex> terms = calculator_.of(atoms);
  const double total = ordered_sum(terms.size(), 256, 0.0, [&](double& sum, size_t i) {
    const Complex factor = scales_[i] * terms[i] + solvent_factors_[i];
    const double amplitude = std::sqrt(std::norm(factor));
    terms[i] = 0;
    if (observed_.rows[i].is_free || amplitude == 0) return;
    const Rice rice = weights_[i].rice(observed_.rows[i], amplitude);
    sum -= rice.gain;
    terms[i] = factor * (-rice.by_calculated * weights_[i].calculated * scales_[i] / amplitude);
  });
  gradients = calculator_.gradient(std::move(terms));
  return total;
}

std::vector<Curvature> ModelFit::curvatures(std::span<const Atom> atoms) const {
  const auto information = [&](size_t i) {
    const double fom = weights_[i].rice(observed_.rows[i], std::sqrt(std::norm(factors_[i]))).fom;
    return fom * square(scales_[i] * weights_[i].calculated) / weights_[i].variance;
  };
  return atom_curvatures(atoms, observed_, probe_, information);
}

Agreement ModelFit::agreement() const {
  const auto& rows = observed_.rows;
  std::vector<double> intensities(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) intensities[i] = std::norm(factors_[i]);
  Agreement result = Agreement::of(rows, intensities);
  const auto mean_intensities = smoothed_means(
      rows, [&](size_t i) { return intensities[i] / square(scale_.anisotropic(rows[i])); });
  std::array<Correlation, 2> correlations;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].is_free) result.llg += weights_[i].rice(rows[i], std::sqrt(intensities[i])).gain;
    correlations[rows[i].is_free ? 1 : 0].add(
        rows[i].f * weights_[i].observed,
        std::sqrt(intensities[i] / mean_intensities[i]) / scale_.anisotropic(rows[i]));
  }
  result.cc_work = correlations[0].value();
  result.cc_free = correlations[1].value();
  if (solvent_ == Solvent::flat) {
    result.k_solvent = scale_.k_solvent();
    result.b_solvent = scale_.b_solvent();
    result.solvent_fraction = solvent_fraction_;
  }
  return result;
}

}  // namespace harker
