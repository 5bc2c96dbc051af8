#include "harker/model/maps.h"

namespace harker {

std::vector<Complex> anomalous_terms(std::span<const Amplitude> rows,
                                     const MapCoefficients& others) {
  std::vector<double> sizes;
  for (const Amplitude& a : rows) {
    if (std::abs(a.bijvoet_difference) > 0) sizes.push_back(std::abs(a.bijvoet_difference));
  }
  // A map from under a tenth of the reflections would be mostly ripple, and so would one with a
  // wild difference in it.
  constexpr double kMaxSigmas = 6;
  if (sizes.size() < rows.size() / 10) return {};
  const double limit = kMaxSigmas * kSigmaPerMad * median(std::move(sizes));
  std::vector<Complex> terms(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!(std::abs(rows[i].bijvoet_difference) < limit)) continue;
    terms[i] = std::polar(others.merits[i], std::arg(others.calculated[i]) - kPi / 2) *
               rows[i].bijvoet_difference;
  }
  return terms;
}

MapCoefficients map_coefficients(const ModelFit& fit) {
  MapCoefficients terms{.calculated = fit.factors()};
  const auto& rows = fit.observed().rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Complex& factor = fit.factors()[i];
    const double fom = fit.weights()[i].rice(rows[i], std::abs(factor)).fom;
    const Complex observed = std::polar(fom * rows[i].f, std::arg(factor));
    const Complex model = factor * fit.weights()[i].d();
    terms.best.push_back(rows[i].is_centric ? observed : 2.0 * observed - model);
    terms.difference.push_back(observed - model);
    terms.model.push_back(model);
    terms.merits.push_back(fom);
  }
  terms.anomalous = anomalous_terms(rows, terms);
  return terms;
}

}  // namespace harker
