#include "harker/model/model_fit.h"

#include <map>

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
  factors_ = calculator_.of(atoms);
  SolventFactors mask;
  if (solvent_ == Solvent::flat) {
    mask = solvent_factors(atoms, observed_.crystal, vectors_);
    solvent_fraction_ = mask.fraction;
  }
  scale_.fit(rows, factors_, mask.factors);
  std::vector<double> amplitudes(rows.size()), anisotropy(rows.size());
  parallel_each(rows.size(), 4096, [&](size_t i) {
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
  const double total = ordered_sum(terms.size(), 2048, 0.0, [&](double& sum, size_t i) {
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

std::vector<ModelFit::Curvature> ModelFit::curvatures(std::span<const Atom> atoms) const {
  constexpr size_t kShells = 16;
  const auto& rows = observed_.rows;
  const double width = rows.back().s2 / kShells;
  const auto middle = [&](size_t n) { return (static_cast<double>(n) + 0.5) * width; };
  // Symmetry copies of an atom add with unrelated phases, and only the component along F_model
  // changes the amplitude.
  const double copies = static_cast<double>(observed_.crystal.operations().size()) *
                        square(observed_.crystal.centring());
  std::array<double, kShells> information{};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].is_free) continue;
    const double fom = weights_[i].rice(rows[i], std::sqrt(std::norm(factors_[i]))).fom;
    information[std::min(static_cast<size_t>(rows[i].s2 / width), kShells - 1)] +=
        copies * rows[i].epsilon * fom * square(scales_[i] * weights_[i].calculated) /
        weights_[i].variance;
  }
  std::map<int, std::array<double, kShells>> by_element;
  std::vector<Curvature> curvatures(atoms.size());
  for (size_t a = 0; a < atoms.size(); ++a) {
    const auto [entry, is_new] = by_element.try_emplace(atoms[a].element, information);
    for (size_t n = 0; is_new && n < kShells; ++n) {
      entry->second[n] *= square(form_factor(atoms[a].element, probe_).at(middle(n)));
    }
    const double fall = std::exp(-atoms[a].b_iso * width / 2);
    double weight = square(atoms[a].occupancy) * std::sqrt(fall);
    for (size_t n = 0; n < kShells; ++n, weight *= fall) {
      curvatures[a].position += entry->second[n] * weight * 4 * kPi * kPi * middle(n) / 3;
      curvatures[a].b_iso += entry->second[n] * weight * square(middle(n) / 4);
    }
  }
  return curvatures;
}

RFactors ModelFit::r_factors(size_t begin, size_t end) const {
  const auto& rows = observed_.rows;
  RFactors r{1 / std::sqrt(rows[begin].s2), 1 / std::sqrt(rows[end - 1].s2)};
  std::array<double, 2> differences{}, totals{};
  for (size_t i = begin; i < end; ++i) {
    const int set = rows[i].is_free ? 1 : 0;
    ++(rows[i].is_free ? r.free : r.working);
    differences[set] += std::abs(rows[i].f - std::sqrt(std::norm(factors_[i])));
    totals[set] += rows[i].f;
  }
  r.r_work = ratio_or_unmeasured(differences[0], totals[0]);
  r.r_free = ratio_or_unmeasured(differences[1], totals[1]);
  return r;
}

Agreement ModelFit::agreement() const {
  const auto& rows = observed_.rows;
  Agreement result{r_factors(0, rows.size())};
  const size_t shells = std::clamp<size_t>(rows.size() / 400, 1, 10);
  for (size_t n = 0; n < shells; ++n) {
    result.shells.push_back(r_factors(n * rows.size() / shells, (n + 1) * rows.size() / shells));
  }
  std::vector<double> intensities(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) intensities[i] = std::norm(factors_[i]);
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
