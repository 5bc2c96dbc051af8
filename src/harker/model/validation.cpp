#include "harker/model/validation.h"

namespace harker {
namespace {

// The real-space correlation (RSCC) of two maps at the grid points near each residue's atoms.
std::vector<double> residue_correlations(const Model& model, const Grid3& first,
                                         const Grid3& second, double d_min) {
  // An atom's density widens with the resolution.
  const double radius = std::clamp(0.7 * d_min, 1.2, 2.5);
  std::vector<double> correlations(model.residues.size());
  parallel_for(correlations.size(), [&](size_t r) {
    std::vector<GridPoint> points;
    for (const Atom& atom : model.atoms_of(r)) {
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

}  // namespace

MapMaker::MapMaker(const Observed& observed, double sampling)
    : observed_(observed),
      layout_(GridLayout::symmetric(observed.crystal, observed.d_min() / sampling)),
      transform_(layout_, observed.crystal.operations(), observed.vectors()) {}

Grid3 MapMaker::operator()(std::vector<Complex> coefficients) const {
  // The sum over the operations meets a term epsilon times, and an acentric one's mate never.
  for (size_t i = 0; i < coefficients.size(); ++i) {
    const Amplitude& a = observed_.rows[i];
    coefficients[i] *= (a.is_centric ? 1 : 2) / (a.epsilon * observed_.crystal.cell().volume());
  }
  Grid3 map(layout_);
  transform_.synthesise(coefficients, map);
  return map;
}

Validated validate_model(const Model& model, const Observed& observed, MapCoefficients terms) {
  constexpr size_t kMaxBlobs = 20, kMaxPeaks = 40;
  // Gaussian noise passes 4.5 r.m.s. at about three independent points in a million.
  constexpr double kPeakLevel = 4.5;
  const MapMaker map_of(observed);
  Validation findings{.packing = packing_of(model, observed.crystal)};
  if (!terms.anomalous.empty()) {
    findings.anomalous_peaks =
        find_peaks(map_of(terms.anomalous), observed.crystal, model, kPeakLevel, kMaxPeaks);
  }
  Grid3 best = map_of(terms.best);
  findings.correlations = residue_correlations(model, best, map_of(terms.model), observed.d_min());
  Grid3 difference = map_of(terms.difference);
  findings.blobs = find_blobs(difference, observed.crystal, model, kMaxBlobs);
  return {{std::move(terms), std::move(best), std::move(difference)}, std::move(findings)};
}

}  // namespace harker
