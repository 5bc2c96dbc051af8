#include "harker/model/maps.h"

namespace harker {
namespace {

std::vector<Complex> anomalous_terms(const ModelFit& fit, std::span<const double> merits) {
  const auto& rows = fit.observed().rows;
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
    terms[i] =
        std::polar(merits[i], std::arg(fit.factors()[i]) - kPi / 2) * rows[i].bijvoet_difference;
  }
  return terms;
}

}  // namespace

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
  terms.anomalous = anomalous_terms(fit, terms.merits);
  return terms;
}

MapMaker::MapMaker(const Observed& observed)
    : observed_(observed),
      layout_(GridLayout::symmetric(observed.crystal, observed.d_min() / 3)),
      transform_(layout_, observed.crystal.operations(), observed.vectors()) {}

Grid3 MapMaker::map_of(std::span<const Complex> coefficients) const {
  // The sum over the operations meets a term epsilon times, and an acentric one's mate not at all.
  std::vector<Complex> terms(coefficients.begin(), coefficients.end());
  for (size_t i = 0; i < terms.size(); ++i) {
    const Amplitude& a = observed_.rows[i];
    terms[i] *= (a.is_centric ? 1 : 2) / (a.epsilon * observed_.crystal.cell().volume());
  }
  Grid3 map(layout_);
  transform_.synthesise(terms, map);
  return map;
}

std::vector<double> residue_correlations(const Model& model, const Grid3& first,
                                         const Grid3& second, double d_min) {
  // An atom's density widens with the resolution.
  const double radius = std::clamp(0.7 * d_min, 1.2, 2.5);
  std::vector<double> correlations(model.residues.size());
  parallel_for(correlations.size(), [&](size_t r) {
    std::vector<GridPoint> points;
    for (const Atom& atom : std::ranges::equal_range(model.atoms, r, {}, &Atom::residue)) {
      if (atom.is_hydrogen() || !(atom.occupancy > 0)) continue;
      first.layout().for_each_near(atom.position, radius, [&](const GridPoint& p, double r2) {
        if (r2 < square(radius)) points.push_back(p);
      });
    }
    std::ranges::sort(points);
    points.erase(std::ranges::unique(points).begin(), points.end());
    Correlation correlation;
    for (const GridPoint& point : points) correlation.add(first.at(point), second.at(point));
    correlations[r] = correlation.value();
  });
  return correlations;
}

}  // namespace harker
